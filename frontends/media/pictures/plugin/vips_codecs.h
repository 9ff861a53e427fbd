#pragma once

#include <vector>

#include "media/pictures/decoding.h"

namespace tercel::media {

/// WebP, JPEG 2000, binary PNM and PFM.
Frame decode_with_vips(Bytes bytes, PictureFormat format);

std::vector<std::byte> encode_with_vips(const Frame& frame, const OutputFormat& format, int quality);

}  // namespace tercel::media
