#pragma once

#include <vector>

#include "pictures/decoding.h"

/// BMP, which libvips lacks, and the kinds of PNM in which it does not notice a missing end.
namespace tercel::media {

pictures::StoredPicture decode_with_libav(pictures::Bytes bytes, pictures::PictureFormat format);

/// BMP or PBM. libvips 8.14 garbles the end of each row of a PBM.
std::vector<std::byte> encode_with_libav(const Frame& frame, pictures::PictureFormat format);

}  // namespace tercel::media
