#pragma once

// Resizing in every mode, as the tables of one `Resample`.

#include <span>

#include "graph/build.h"

namespace tercel::compose {

enum class Interpolation { nearest, linear, cubic };

/// Where in the input the result's element `i` lies.
enum class Coordinates {
  half_pixel,            ///< (i + 0.5) / scale - 0.5
  half_pixel_symmetric,  ///< The same, but centred when the result's length was rounded.
  pytorch_half_pixel,    ///< As `half_pixel`, but 0 if the result has one element.
  tf_half_pixel,         ///< (i + 0.5) / scale
  asymmetric,            ///< i / scale
  align_corners,         ///< The first and the last elements of both coincide.
  crop,                  ///< They coincide with the ends of a region.
};

/// Which element is the nearest.
enum class Rounding {
  half_down,
  half_up,
  floor,
  ceil,
  floor_unless_shrinking,  ///< Otherwise `ceil`.
};

/// Pillow's filters are `half_pixel`, `antialias` and `exclude_outside`, with a cubic coefficient of -0.5.
struct Resizing {
  Interpolation interpolation = Interpolation::nearest;
  Coordinates coordinates = Coordinates::half_pixel;
  Rounding rounding = Rounding::half_down;
  double cubic_coefficient = -0.75;
  bool antialias = false;        ///< Widens the filter when shrinking.
  bool exclude_outside = false;  ///< Taps past the border get no weight, where otherwise they read the border.
  double outside = 0;            ///< The result where a cropped region reaches past the input.
};

struct ResizedAxis {
  int64_t axis = 0;
  int64_t length = 0;  ///< In the result.
  double scale = 1;    ///< Not always the ratio of the lengths, which are whole numbers.
  double start = 0;    ///< For `Coordinates::crop`, the region as fractions of the input.
  double end = 1;
};

ResizedAxis resized_to(const Value& x, int64_t axis, int64_t length);

/// The length is rounded down.
ResizedAxis resized_by(const Value& x, int64_t axis, double scale);

/// Interpolated integers are rounded to nearest, and saturate.
Value resize(const Value& x, std::span<const ResizedAxis> axes, const Resizing& how);

}  // namespace tercel::compose
