#pragma once

#include "pictures/decoding.h"

namespace tercel::pictures {

/// Calls libpng itself, since libvips drops the chunks cICP and sBIT, and an eXIf that follows the pixels.
StoredPicture decode_png(Bytes bytes);

}  // namespace tercel::pictures
