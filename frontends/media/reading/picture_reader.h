#pragma once

#include "media/reading/reader.h"

namespace tercel::media {

/// Decodes a JPEG, PNG, WebP or TIFF file, turned the way that its EXIF orientation asks.
std::unique_ptr<Reader> read_picture(AVIOContext& file);

}  // namespace tercel::media
