#pragma once

#include "media/pictures/decoding.h"
#include "tercel/media/picture.h"

namespace tercel::media {

/// Calls libjpeg itself, since only its warnings tell a harmless flaw from made-up pixels, and libvips hides them.
Frame decode_jpeg(Bytes bytes, const PictureOptions& options);

}  // namespace tercel::media
