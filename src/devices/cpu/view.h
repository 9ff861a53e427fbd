#pragma once

#include <optional>

#include "devices/cpu/image.h"

namespace tercel::cpu {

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

/// A view as images: its last three axes are rows, columns and channels, and the others are a batch.
struct Images {
  explicit Images(const View& view);

  /// `index` counts through `batch`, row-major.
  Image at(std::span<std::byte* const> buffers, int64_t index) const {
    Image image = first;
    image.data = reinterpret_cast<float*>(buffers[buffer]);
    for (int axis = batch.rank() - 1; index > 0; index /= batch[axis--])
      image.origin += index % batch[axis] * batch_strides[axis];
    return image;
  }

  BufferId buffer;
  Image first;
  Extent extent;
  Shape batch;
  Dims batch_strides;
};

/// The last three axes, with 1 for any that is missing.
Extent extent_of(const Shape& shape);

}  // namespace tercel::cpu
