#pragma once

#include <optional>

#include "pictures/decoding.h"
#include "tercel/preprocess.h"

namespace tercel::pictures {

/// Calls libjpeg itself, since only its warnings tell a harmless flaw from made-up pixels, and libvips hides them.
StoredPicture decode_jpeg(Bytes bytes, const std::optional<Preprocess>& shrink_for);

}  // namespace tercel::pictures
