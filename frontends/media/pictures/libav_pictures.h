#pragma once

#include <vector>

#include "media/pictures/decoding.h"

/// BMP, which libvips lacks, and the kinds of PNM in which it does not notice a missing end.
namespace tercel::media {

Frame decode_with_libav(Bytes bytes, PictureFormat format);

/// BMP or PBM. libvips 8.14 garbles the end of each row of a PBM.
std::vector<std::byte> encode_with_libav(const Frame& frame, PictureFormat format);

}  // namespace tercel::media
