#pragma once

#include <vector>

#include "media/pictures/decoding.h"

namespace tercel::media {

/// The codecs that libav has not loaded already. They would make every start slower by half, so they sit in a plugin.
struct PicturePlugin {
  Frame (*decode)(Bytes bytes, PictureFormat format);

  /// `frame` is grey, RGB or RGBA of 8 or 16 bits, and has no padding.
  std::vector<std::byte> (*encode)(const Frame& frame, const OutputFormat& format, int quality);
};

/// Loads it at the first call.
const PicturePlugin& picture_plugin();

extern "C" __attribute__((visibility("default"))) const PicturePlugin tercel_picture_plugin;

}  // namespace tercel::media
