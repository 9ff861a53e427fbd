#pragma once

#include "pictures/decoding.h"

namespace tercel::pictures {

/// HEIC and AVIF. Calls libheif itself, since libvips drops the tags for HDR, wide gamuts and premultiplied alpha.
StoredPicture decode_heif(Bytes bytes, PictureFormat format);

}  // namespace tercel::pictures
