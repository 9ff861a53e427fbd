#pragma once

#include <span>

#include "devices/common/view.h"
#include "devices/cpu/image.h"

namespace tercel::cpu {

/// A view as images: its last three axes are rows, columns and channels, and the others are a batch.
struct Images {
  Images(const View& view, DType element);

  /// `index` counts through `batch`, row-major. Without a batch, one image serves for all.
  Image at(std::span<std::byte* const> buffers, int64_t index) const {
    Image image = first;
    image.data = reinterpret_cast<float*>(buffers[buffer]);
    for (int axis = batch.rank() - 1; index > 0 && axis >= 0; index /= batch[axis--])
      image.origin += index % batch[axis] * batch_strides[axis];
    return image;
  }

  int64_t bytes() const { return extent.elements() * size_of(dtype); }

  BufferId buffer;
  DType dtype;
  Image first;
  Extent extent;
  Shape batch;
  Dims batch_strides;
};

/// The last three axes, with 1 for any that is missing.
Extent extent_of(const Shape& shape);

}  // namespace tercel::cpu
