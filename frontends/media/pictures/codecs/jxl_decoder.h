#pragma once

#include "media/pictures/decoding.h"

namespace tercel::media {

/// Calls libjxl itself. libvips drops the tags for HDR, rounds linear light to bytes, and gives an animation's end.
Frame decode_jxl(Bytes bytes);

}  // namespace tercel::media
