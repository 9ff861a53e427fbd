#pragma once

// Building a graph so that it reads like the maths. Axes may be negative here, and what would do nothing is left out.

#include <vector>

#include "graph/value.h"

namespace tercel {

Value input(int index, const TensorType& type);

/// A tensor from a model's file, identified by nothing but this call: its elements are not read.
Value weight(Tensor tensor);

/// A small tensor that lowering made, identified by its elements, so that the next lowering arrives at the same one.
Value literal(Tensor tensor);

Value scalar(double value, DType dtype);
inline Value scalar_like(double value, const Value& x) { return scalar(value, x.dtype()); }
Value full(const Shape& shape, double value, DType dtype);

/// An i64 vector.
Value integers(std::span<const int64_t> values);

/// The i64 vector 0, 1, ... count - 1.
Value iota(int64_t count);

Value unary(UnaryKind kind, const Value& x);
Value binary(BinaryKind kind, const Value& a, const Value& b);

inline Value operator-(const Value& x) { return unary(UnaryKind::neg, x); }
inline Value operator+(const Value& a, const Value& b) { return binary(BinaryKind::add, a, b); }
inline Value operator-(const Value& a, const Value& b) { return binary(BinaryKind::sub, a, b); }
inline Value operator*(const Value& a, const Value& b) { return binary(BinaryKind::mul, a, b); }
inline Value operator/(const Value& a, const Value& b) { return binary(BinaryKind::div, a, b); }
inline Value operator+(const Value& a, double b) { return a + scalar_like(b, a); }
inline Value operator-(const Value& a, double b) { return a - scalar_like(b, a); }
inline Value operator*(const Value& a, double b) { return a * scalar_like(b, a); }
inline Value operator/(const Value& a, double b) { return a / scalar_like(b, a); }
inline Value operator+(double a, const Value& b) { return b + a; }
inline Value operator-(double a, const Value& b) { return scalar_like(a, b) - b; }
inline Value operator*(double a, const Value& b) { return b * a; }
inline Value operator/(double a, const Value& b) { return scalar_like(a, b) / b; }

inline Value abs(const Value& x) { return unary(UnaryKind::abs, x); }
inline Value sqrt(const Value& x) { return unary(UnaryKind::sqrt, x); }
inline Value exp(const Value& x) { return unary(UnaryKind::exp, x); }
inline Value log(const Value& x) { return unary(UnaryKind::log, x); }
inline Value tanh(const Value& x) { return unary(UnaryKind::tanh, x); }
inline Value sigmoid(const Value& x) { return unary(UnaryKind::sigmoid, x); }
inline Value minimum(const Value& a, const Value& b) { return binary(BinaryKind::min, a, b); }
inline Value maximum(const Value& a, const Value& b) { return binary(BinaryKind::max, a, b); }
inline Value relu(const Value& x) { return maximum(x, scalar_like(0, x)); }
inline Value clamp(const Value& x, double low, double high) {
  return minimum(maximum(x, scalar_like(low, x)), scalar_like(high, x));
}

Value equal(const Value& a, const Value& b);
Value less(const Value& a, const Value& b);
Value less_equal(const Value& a, const Value& b);
Value select(const Value& condition, const Value& if_true, const Value& if_false);
Value cast(const Value& x, DType to);

Value reshape(const Value& x, const Shape& shape);
Value transpose(const Value& x, const Dims& order);
Value swap_axes(const Value& x, int64_t a, int64_t b);
Value broadcast(const Value& x, const Shape& shape);
Value concat(const std::vector<Value>& parts, int64_t axis);
Value pad(const Value& x, const Dims& before, const Dims& after, const Value& fill);
Value slice(const Value& x, const Dims& starts, Dims steps, const Shape& shape);

/// `count` elements along one axis.
Value slice(const Value& x, int64_t axis, int64_t start, int64_t count, int64_t step = 1);

/// `indices` may be of any integer type.
Value gather(const Value& x, const Value& indices, int64_t axis);
Value gather_elements(const Value& x, const Value& indices, int64_t axis);

/// The axes, in any order, stay with size 1.
Value reduce(ReduceKind kind, const Value& x, const Dims& axes);
Value normalize(const Value& x, const Dims& axes, double epsilon);
Value softmax(const Value& x, int64_t axis);
Value matmul(const Value& a, const Value& b);

/// [batch, channels, ...] to [batch, ..., channels], and back.
Value to_channels_last(const Value& x);
Value to_channels_first(const Value& x);

}  // namespace tercel
