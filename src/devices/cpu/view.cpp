#include "devices/cpu/view.h"

namespace tercel::cpu {

bool View::is_dense() const { return coincides_with({buffer, offset, shape, dense_strides(shape)}); }

bool View::coincides_with(const View& other) const {
  if (buffer != other.buffer || offset != other.offset || shape != other.shape) return false;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] > 1 && strides[axis] != other.strides[axis]) return false;
  }
  return true;
}

View View::sliced(const Slice& slice) const {
  View result{buffer, offset, slice.shape, strides};
  for (int axis = 0; axis < shape.rank(); ++axis) {
    result.offset += slice.starts[axis] * strides[axis];
    if (slice.shape[axis] > 1) result.strides[axis] *= slice.steps[axis];
  }
  return result;
}

View View::broadcast(const Shape& target) const {
  View result{buffer, offset, target, filled(target.rank(), 0)};
  for (int axis = -shape.rank(); axis < 0; ++axis) {
    if (shape[axis] > 1) result.strides[axis] = strides[axis];
  }
  return result;
}

// From the last axis back: `left` places with the stride `stride` are evenly spaced and not yet given out.
std::optional<View> View::reshaped(const Shape& target) const {
  if (target == shape) return *this;
  View result{buffer, offset, target, target};
  int64_t left = 1;
  int64_t stride = 1;
  int source = shape.rank();
  for (int axis = target.rank() - 1; axis >= 0; --axis) {
    while (left % target[axis] != 0) {
      if (shape[--source] == 1) continue;
      if (left == 1) stride = strides[source];
      if (strides[source] != left * stride) return std::nullopt;
      left *= shape[source];
    }
    result.strides[axis] = stride;
    stride *= target[axis];
    left /= target[axis];
  }
  return result;
}

Extent extent_of(const Shape& shape) {
  const auto size = [&](int axis) { return shape.rank() >= -axis ? shape[axis] : 1; };
  return {size(-3), size(-2), size(-1)};
}

// An axis of size 1 gets the stride that lets kernels run its neighbours together.
Images::Images(const View& view)
    : buffer(view.buffer), first{nullptr, view.offset, 0, 0, 1}, extent(extent_of(view.shape)) {
  if (extent.channels > 1) first.channel_stride = view.strides[-1];
  if (extent.columns > 1) first.pixel_stride = view.strides[-2];
  first.row_stride = extent.rows > 1 ? view.strides[-3] : extent.columns * first.pixel_stride;
  if (extent.columns == 1) first.pixel_stride = first.row_stride;
  for (int axis = 0; axis < view.shape.rank() - 3; ++axis) {
    if (view.shape[axis] == 1) continue;
    batch.push_back(view.shape[axis]);
    batch_strides.push_back(view.strides[axis]);
  }
}

}  // namespace tercel::cpu
