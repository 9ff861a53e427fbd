#pragma once

#include "media/pictures/decoding.h"

namespace tercel::media {

/// Calls libtiff itself. libvips refuses 12 bits and tiled planes, gives YCbCr as RGB, and drops the samples' range.
Frame decode_tiff(Bytes bytes);

}  // namespace tercel::media
