#pragma once

// Pooling regions of interest to a fixed size. How much each bin reads depends on the data, so this runs on host
// tensors between two stages, as the selection of the regions before it does.

#include <span>

#include "base/shape.h"

namespace tercel::compose {

enum class RegionPooling {
  mean_of_samples,  ///< Bilinear samples on a grid in each bin.
  max_of_samples,
  max_of_terms,   ///< The largest of the weighted pixels that the samples consist of.
  max_of_pixels,  ///< Regions and bins are rounded to whole pixels.
};

struct Regions {
  RegionPooling pooling = RegionPooling::mean_of_samples;
  int64_t rows = 1;  ///< Of bins.
  int64_t columns = 1;
  double scale = 1;  ///< A box's coordinate c is at `c * scale + offset` in the image.
  double offset = 0;
  double least_size = 0;  ///< A smaller region is widened to this, if it is positive.
  int64_t samples = 0;    ///< Along each side of a bin; 0 for one to a pixel.
};

/// `x` is [batch, channels, height, width], `boxes` is [count, 4] with left, top, right and bottom, and `images` has
/// the place in the batch of each. The result is [count, channels, rows, columns].
Tensor pool_regions(const Tensor& x, const Tensor& boxes, std::span<const int64_t> images, const Regions& how);

/// The same for `regions` of [count, 5], each the image's place and then the box.
Tensor pool_regions(const Tensor& x, const Tensor& regions, const Regions& how);

}  // namespace tercel::compose
