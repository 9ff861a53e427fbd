#pragma once

// Reading [batch, channels, ...] at places that are themselves data, each time as one `Blend`.

#include "lowering/compose/regions.h"
#include "lowering/compose/resize.h"
#include "lowering/compose/windows.h"

namespace tercel::compose {

/// What lies outside an image.
enum class Outside { zeros, border, reflection };

struct Sampling {
  Interpolation interpolation = Interpolation::linear;
  Outside outside = Outside::zeros;
  /// Whether the image ends at the centres of its outermost pixels, or half a pixel further out.
  bool align_corners = false;
};

/// `grid` is [batch, ..., coordinates], the innermost axis's first, with -1 and 1 for the ends of the image.
Value grid_sample(const Value& x, const Value& grid, const Sampling& how);

/// The grid for an image of these lengths under the transforms `theta`, which are [batch, axes, axes + 1].
Value affine_grid(const Value& theta, const Shape& lengths, bool align_corners);

/// How the taps of a convolution are moved and weighted, for each of `groups` runs of input channels.
struct Deformation {
  Value offsets;  ///< [batch, groups * taps * axes, positions...]
  Value mask;     ///< [batch, groups * taps, positions...], or no value.
  int64_t groups = 1;
};

/// The other arguments are those of `convolution`.
Value deformable_convolution(const Value& x, const Value& weights, const Value& bias, Sliding sliding, int64_t groups,
                             const Deformation& deformation);

/// Whether `align_regions` takes these: the mean of a few samples in each bin, whatever its size.
bool has_fixed_samples(const Value& x, const Value& boxes, const Value& images, const Regions& how);

/// What `pool_regions` gives, but in the graph.
Value align_regions(const Value& x, const Value& boxes, const Value& images, const Regions& how);

}  // namespace tercel::compose
