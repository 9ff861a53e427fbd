#include "devices/common/view.h"

namespace tercel {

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

}  // namespace tercel
