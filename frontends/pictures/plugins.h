#pragma once

#include <vector>

#include "pictures/decoding.h"
#include "pictures/output_formats.h"

/// The libraries that libav has not loaded already would slow every start, so they sit in plugins.
namespace tercel::pictures {

struct CodecsPlugin {
  StoredPicture (*decode_heif)(Bytes bytes, PictureFormat format);
  StoredPicture (*decode_tiff)(Bytes bytes);
};

/// It is apart from the other, since libvips takes as long to start as the whole command does.
struct VipsPlugin {
  /// WebP, JPEG 2000, binary PNM and PFM.
  StoredPicture (*decode)(Bytes bytes, PictureFormat format);

  /// `frame` is grey, RGB or RGBA of 8 or 16 bits, and has no padding.
  std::vector<std::byte> (*encode)(const Frame& frame, const OutputFormat& format, int quality);
};

extern "C" __attribute__((visibility("default"))) const CodecsPlugin tercel_codecs_plugin;
extern "C" __attribute__((visibility("default"))) const VipsPlugin tercel_vips_plugin;

}  // namespace tercel::pictures
