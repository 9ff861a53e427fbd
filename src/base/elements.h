#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <vector>

#include "base/memory_budget.h"
#include "base/shape.h"

namespace tercel {

/// Converts one element. Floats become integers by truncation, saturating, with NaN as 0; integers wrap.
template <class To, class From>
To convert(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (is_half(dtype_of<From>)) {
    return convert<To>(to_float(value));
  } else if constexpr (std::is_same_v<To, Float16>) {
    return to_float16(static_cast<double>(value));
  } else if constexpr (std::is_same_v<To, BFloat16>) {
    return to_bfloat16(static_cast<double>(value));
  } else if constexpr (is_integer(dtype_of<To>) && is_float(dtype_of<From>)) {
    using Limits = std::numeric_limits<To>;
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
    if (value <= static_cast<From>(Limits::min())) return Limits::min();
    return std::isnan(value) ? To{0} : static_cast<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

/// Converts every element of the host tensor `from` into `to`, which has as many.
void convert_elements(const Tensor& from, const Tensor& to);

/// A host tensor with its elements as `dtype`; itself if they already are.
Tensor converted(const Tensor& tensor, DType dtype);

/// A host tensor's elements, of whatever type, as `T`s.
template <class T>
std::vector<T> to_vector(const Tensor& tensor) {
  require_room(tensor.elements(), sizeof(T));
  std::vector<T> result(tensor.elements());
  convert_elements(tensor, Tensor::borrow(result.data(), tensor.shape()));
  return result;
}

/// A tensor with its own copy of `values`.
template <class T>
Tensor to_tensor(const std::vector<T>& values, const Shape& shape) {
  require(shape.elements() == std::ssize(values), "{} values cannot fill shape {}", values.size(), shape);
  Tensor tensor(dtype_of<T>, shape);
  std::copy(values.begin(), values.end(), tensor.values<T>().begin());
  return tensor;
}

template <class T>
Tensor to_tensor(const std::vector<T>& values) {
  return to_tensor(values, {std::ssize(values)});
}

/// Whether two host tensors have the same type, shape and bytes.
bool identical(const Tensor& a, const Tensor& b);

}  // namespace tercel
