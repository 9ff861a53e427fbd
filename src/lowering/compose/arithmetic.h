#pragma once

// Element-wise functions, reductions, normalisations and matrix products that are a few core operators each.

#include <limits>

#include "graph/build.h"

namespace tercel::compose {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

inline Value logical_not(const Value& x) { return unary(UnaryKind::invert, x); }
inline Value logical_and(const Value& a, const Value& b) { return binary(BinaryKind::bit_and, a, b); }
inline Value logical_or(const Value& a, const Value& b) { return binary(BinaryKind::bit_or, a, b); }
inline Value not_equal(const Value& a, const Value& b) { return logical_not(equal(a, b)); }
inline Value is_nan(const Value& x) { return not_equal(x, x); }
inline Value is_finite(const Value& x) { return less(abs(x), scalar_like(kInfinity, x)); }
inline Value floor(const Value& x) { return unary(UnaryKind::floor, x); }

/// `x` where the condition holds, and 0 elsewhere, even if `x` is not finite there.
inline Value masked(const Value& condition, const Value& x) { return select(condition, x, scalar_like(0, x)); }

/// Booleans and integers as f64, for the functions that floats alone have.
inline Value as_float(const Value& x) { return is_float(x.dtype()) ? x : cast(x, DType::f64); }

/// `x * factor`, or `x` itself for a factor of 1. Integers are multiplied exactly, and then truncated.
Value scaled(const Value& x, double factor);

/// The quotient of integers, rounded down and not towards 0.
inline Value floor_divide(const Value& a, const Value& b) { return (a - binary(BinaryKind::mod, a, b)) / b; }

/// The result has the base's type, which the exponent need not have.
Value power(const Value& base, const Value& exponent);

/// exp(x) - 1 and log(1 + x), accurate near 0.
Value expm1(const Value& x);
Value log1p(const Value& x);

inline Value leaky_relu(const Value& x, double slope) { return binary(BinaryKind::prelu, x, scalar_like(slope, x)); }
inline Value hard_sigmoid(const Value& x, double slope, double offset) { return clamp(x * slope + offset, 0, 1); }
inline Value softsign(const Value& x) { return x / (1 + abs(x)); }
inline Value mish(const Value& x) { return x * tanh(unary(UnaryKind::softplus, x)); }
Value elu(const Value& x, double alpha);
/// x * sigmoid(beta * x)
Value swish(const Value& x, double beta);

// As with `reduce`, the axes stay with size 1.
template <ReduceKind kKind>
Value reduced(const Value& x, const Dims& axes) {
  return reduce(kKind, x, axes);
}
inline Value sum(const Value& x, const Dims& axes) { return reduce(ReduceKind::sum, x, axes); }
inline Value mean(const Value& x, const Dims& axes) { return reduce(ReduceKind::mean, x, axes); }
Value variance(const Value& x, const Dims& axes);
Value log_sum_exp(const Value& x, const Dims& axes);
/// The p-th root of the sum of the magnitudes' p-th powers.
Value lp_norm(const Value& x, const Dims& axes, double p);
/// The i64 index of the largest or smallest element: of equals, the first or the last.
Value arg_extreme(const Value& x, int64_t axis, bool largest, bool last = false);

/// `normalize`, but with `epsilon` added to the deviation and not to the variance.
Value standardize(const Value& x, const Dims& axes, double epsilon);

Value log_softmax(const Value& x, int64_t axis);

/// The running sum or product. If `exclusive`, each element is left out of its own result.
Value running(ReduceKind kind, const Value& x, int64_t axis, bool exclusive, bool reverse);

/// The running `log_sum_exp`, each element included.
Value running_log_sum_exp(const Value& x, int64_t axis);

/// NumPy's `matmul`: a vector is a row on the left and a column on the right, and that axis is dropped again.
Value numpy_matmul(const Value& a, const Value& b);

// On [batch, channels, ...]

/// A vector with an element for each channel, shaped to broadcast against `x`, and in its type.
Value per_channel(const Value& vector, const Value& x);

/// `x * scale + bias`, with an element of each vector for each channel.
Value scale_channels(const Value& x, const Value& scale, const Value& bias);

/// Normalisation by known statistics, each a vector. It comes to one product and one sum with constants.
Value batch_norm(const Value& x, const Value& scale, const Value& bias, const Value& mean, const Value& variance,
                 double epsilon);

/// Normalises each of `groups` runs of channels, in each sample.
Value group_norm(const Value& x, int64_t groups, double epsilon);

/// x / sqrt(mean(x^2) + epsilon)
Value rms_norm(const Value& x, const Dims& axes, double epsilon);

}  // namespace tercel::compose
