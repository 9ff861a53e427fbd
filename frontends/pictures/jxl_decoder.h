#pragma once

#include "pictures/decoding.h"

namespace tercel::pictures {

/// Calls libjxl itself. libvips drops the tags for HDR, rounds linear light to bytes, and gives an animation's end.
StoredPicture decode_jxl(Bytes bytes);

}  // namespace tercel::pictures
