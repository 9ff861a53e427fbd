#pragma once

#include "devices/cuda/kernels/indices.h"

namespace tercel::cuda {

/// How a window slides along one axis of an image.
struct Slide {
  /// Where the window starts, which is negative in the padding.
  TERCEL_KERNEL_CODE int start_of(int place) const { return place * stride - before; }
  TERCEL_KERNEL_CODE bool is_inside(int place) const {
    return static_cast<unsigned>(place) < static_cast<unsigned>(length);
  }

  int size = 1;
  int stride = 1;
  int dilation = 1;
  int before = 0;
  int length = 1;
  int pitch = 0;  ///< From one of the image's pixels to the next.
};

}  // namespace tercel::cuda
