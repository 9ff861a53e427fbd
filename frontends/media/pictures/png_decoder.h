#pragma once

#include "media/pictures/decoding.h"

namespace tercel::media {

/// Calls libpng itself, since libvips drops the chunks cICP and sBIT, and an eXIf that follows the pixels.
Frame decode_png(Bytes bytes);

}  // namespace tercel::media
