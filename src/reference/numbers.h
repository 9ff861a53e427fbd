#pragma once

// Arithmetic that is defined for every value, and the dispatch from element types to the C++ types that compute them.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "base/shape.h"

namespace tercel::reference {

template <class T>
T* data_as(const Tensor& tensor) {
  return reinterpret_cast<T*>(tensor.data());
}

/// Calls `body(T{})` with `float` or `double`.
template <class Body>
void visit_float(DType dtype, const Body& body) {
  dtype == DType::f64 ? body(double{}) : body(float{});
}

/// Calls `body(T{})` with the type of any elements but halves. Booleans count as bytes.
template <class Body>
void visit_number(DType dtype, const Body& body) {
  visit_dtype(dtype, [&]<class T>(std::type_identity<T>) {
    if constexpr (std::is_same_v<T, bool>) {
      body(std::uint8_t{});
    } else if constexpr (std::is_arithmetic_v<T>) {
      body(T{});
    } else {
      fail(ErrorCode::unsupported, "cannot compute in {}", dtype);
    }
  });
}

/// Calls `body(T{})` with the unsigned integer of `size` bytes, for kernels that only move elements.
template <class Body>
void visit_size(size_t size, const Body& body) {
  switch (size) {
    case 1: return body(std::uint8_t{});
    case 2: return body(std::uint16_t{});
    case 4: return body(std::uint32_t{});
    default: return body(std::uint64_t{});
  }
}

/// What sums and products of `T`s are kept in. Unsigned arithmetic wraps, and narrowing it gives the wrapped `T`.
template <class T>
using Wide = std::conditional_t<std::is_floating_point_v<T>, double, std::uint64_t>;

/// What one addition or multiplication of `T`s is done in.
template <class T>
using Wrapping = std::conditional_t<std::is_floating_point_v<T>, T, std::uint64_t>;

template <class T>
bool is_negative(T x) {
  if constexpr (std::is_signed_v<T>) return x < 0;
  return false;
}

template <class T>
T add(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) + static_cast<Wrapping<T>>(b));
}

template <class T>
T subtract(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) - static_cast<Wrapping<T>>(b));
}

template <class T>
T multiply(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) * static_cast<Wrapping<T>>(b));
}

template <class T>
T negate(T x) {
  return static_cast<T>(-static_cast<Wrapping<T>>(x));
}

/// This and `greater_of` give NaN if either operand is.
template <class T>
T lesser_of(T a, T b) {
  return std::isnan(b) ? b : std::min(a, b);
}

template <class T>
T greater_of(T a, T b) {
  return std::isnan(b) ? b : std::max(a, b);
}

/// The maximum of nothing.
template <class T>
inline constexpr T kLowest =
    std::is_floating_point_v<T> ? -std::numeric_limits<T>::infinity() : std::numeric_limits<T>::lowest();

/// The minimum of nothing.
template <class T>
inline constexpr T kHighest =
    std::is_floating_point_v<T> ? std::numeric_limits<T>::infinity() : std::numeric_limits<T>::max();

/// The inner loop of every weighted sum.
template <class T>
void add_scaled(Wide<T>* __restrict sums, Wide<T> factor, const T* __restrict row, int64_t count) {
  // Blocks of a fixed length are what compilers vectorise at -O2.
  constexpr int64_t kBlock = 4;
  int64_t i = 0;
  for (; i + kBlock <= count; i += kBlock) {
    for (int64_t j = 0; j < kBlock; ++j) sums[i + j] += factor * static_cast<Wide<T>>(row[i + j]);
  }
  for (; i < count; ++i) sums[i] += factor * static_cast<Wide<T>>(row[i]);
}

}  // namespace tercel::reference
