#pragma once

#include <optional>

#include "graph/ops.h"

namespace tercel {

/// A number in a plan's table of buffers.
using BufferId = int;

/// Where a value's elements lie in a buffer, counted in elements. Moving data is mostly a matter of making another
/// view.
struct View {
  BufferId buffer = -1;
  int64_t offset = 0;
  Shape shape;
  Dims strides;

  static View dense(BufferId buffer, const Shape& shape) { return {buffer, 0, shape, dense_strides(shape)}; }

  explicit operator bool() const { return buffer >= 0; }
  bool is_dense() const;
  bool has_adjacent_channels() const { return shape.rank() == 0 || shape[-1] == 1 || strides[-1] == 1; }
  /// Whether both name the same elements in the same order.
  bool coincides_with(const View& other) const;

  View transposed(const Dims& order) const {
    return {buffer, offset, permuted(shape, order), permuted(strides, order)};
  }
  View sliced(const Slice& slice) const;
  /// `count` places along one axis.
  View part(int axis, int64_t start, int64_t count) const {
    return {buffer, offset + start * strides[axis], with_dim(shape, axis, count), strides};
  }
  View broadcast(const Shape& target) const;
  /// Nothing if it would take a copy.
  std::optional<View> reshaped(const Shape& target) const;
};

}  // namespace tercel
