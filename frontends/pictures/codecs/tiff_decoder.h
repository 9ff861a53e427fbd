#pragma once

#include "pictures/decoding.h"

namespace tercel::pictures {

/// Calls libtiff itself. libvips refuses 12 bits and tiled planes, gives YCbCr as RGB, and drops the samples' range.
StoredPicture decode_tiff(Bytes bytes);

}  // namespace tercel::pictures
