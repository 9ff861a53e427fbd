#pragma once

#include <cstdint>

#include "media/libav/libav.h"

namespace tercel::media {

/// How stored pixels are to be shown.
struct Orientation {
  bool transposed = false;   ///< The stored columns are shown as rows.
  bool from_right = false;   ///< The last stored column is shown first.
  bool from_bottom = false;  ///< The last stored row is shown first.

  /// From EXIF's number, 1 to 8.
  static Orientation from_exif(int number);

  /// The nearest to a video's 3x3 display matrix.
  static Orientation from_matrix(const std::int32_t* matrix);

  bool operator==(const Orientation&) const = default;
};

/// The image as it is to be shown: the same one, if that is how it is stored.
Owned<AVFrame> turn_upright(Owned<AVFrame> stored, Orientation orientation);

}  // namespace tercel::media
