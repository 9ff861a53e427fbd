#pragma once

#include "media/pictures/decoding.h"

/// What libvips does not pass on from a header: HDR, wide gamuts without a profile, and premultiplied alpha.
namespace tercel::media {

void add_heif_tags(Bytes bytes, FrameDescription& description);
void add_jxl_tags(Bytes bytes, FrameDescription& description);

}  // namespace tercel::media
