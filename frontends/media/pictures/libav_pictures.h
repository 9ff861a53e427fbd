#pragma once

#include <vector>

#include "media/pictures/decoding.h"

/// BMP, which libvips lacks, and the kinds of PNM in which it does not notice a missing end.
namespace tercel::media {

Frame decode_with_libav(Bytes bytes, PictureFormat format);

/// `frame` is `bgr`.
std::vector<std::byte> encode_bmp(const Frame& frame);

}  // namespace tercel::media
