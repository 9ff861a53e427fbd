#pragma once

#include <vector>

#include "media/pictures/decoding.h"

namespace tercel::media {

/// What needs libvips or libtiff. They take half as long to load as the command takes to start, so they sit in a
/// plugin.
struct PicturePlugin {
  Frame (*decode_tiff)(Bytes bytes);
  Frame (*decode)(Bytes bytes, PictureFormat format);

  /// `frame` is grey, RGB or RGBA of 8 or 16 bits, and has no padding.
  std::vector<std::byte> (*encode)(const Frame& frame, const OutputFormat& format, int quality);
};

/// Loads it at the first call.
const PicturePlugin& picture_plugin();

extern "C" __attribute__((visibility("default"))) const PicturePlugin tercel_picture_plugin;

}  // namespace tercel::media
