#pragma once

#include "media/pictures/decoding.h"

namespace tercel::media {

/// HEIC and AVIF. Calls libheif itself, since libvips drops the tags for HDR, wide gamuts and premultiplied alpha.
Frame decode_heif(Bytes bytes, PictureFormat format);

}  // namespace tercel::media
