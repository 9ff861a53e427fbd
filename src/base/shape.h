#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "base/dtype.h"
#include "base/error.h"
#include "tercel/shape.h"
#include "tercel/tensor.h"

namespace tercel {

/// One integer for each axis, or a list of axes: strides, offsets, a permutation.
using Dims = Shape;

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }

inline Dims to_dims(std::span<const int64_t> values) { return {values.begin(), values.end()}; }

/// `rank` times `value`.
Dims filled(int rank, int64_t value);

/// 0, 1, ... rank - 1.
Dims all_axes(int rank);

/// Entries `first` up to `last`, which is left out.
inline Dims subrange(const Dims& dims, int first, int last) { return {dims.begin() + first, dims.begin() + last}; }

Dims joined(Dims head, const Dims& tail);

/// `dims` with the entry at `axis` replaced.
inline Dims with_dim(Dims dims, int axis, int64_t value) {
  dims[axis] = value;
  return dims;
}

bool contains(const Dims& dims, int64_t value);

/// Whether `order` has each of 0 to `rank` - 1 exactly once.
bool is_axis_order(const Dims& order, int rank);

/// Entry i of the result is `dims[order[i]]`.
Dims permuted(const Dims& dims, const Dims& order);

/// The permutation that undoes `order`.
Dims inverted(const Dims& order);

/// Counts a negative axis from the end. Throws if there is no such axis.
int resolve_axis(int64_t axis, int rank);

/// Row-major strides, in elements.
Dims dense_strides(const Shape& shape);

/// `shape` with 1s in front, up to `rank`.
Shape with_rank(const Shape& shape, int rank);

/// The shape that both broadcast to, by NumPy's rule. Throws if there is none.
Shape broadcast_shapes(const Shape& a, const Shape& b);

/// What is known of a tensor before it is computed.
struct TensorType {
  DType dtype = DType::f32;
  Shape shape;

  /// Throws if the size overflows.
  size_t byte_size() const;

  friend bool operator==(const TensorType&, const TensorType&) = default;
};

inline TensorType type_of(const Tensor& tensor) { return {tensor.dtype(), tensor.shape()}; }

/// "f32[1,3,224,224]".
std::string to_string(const TensorType& type);

}  // namespace tercel

template <>
struct fmt::formatter<tercel::TensorType> : tercel::FormatsAsString {};
