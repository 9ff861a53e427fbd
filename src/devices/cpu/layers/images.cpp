#include "devices/cpu/layers/images.h"

namespace tercel::cpu {

Extent extent_of(const Shape& shape) {
  const auto size = [&](int axis) { return shape.rank() >= -axis ? shape[axis] : 1; };
  return {size(-3), size(-2), size(-1)};
}

// An axis of size 1 gets the stride that lets kernels run its neighbours together.
Images::Images(const View& view, DType element)
    : buffer(view.buffer), dtype(element), first{nullptr, view.offset, 0, 0, 1}, extent(extent_of(view.shape)) {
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
