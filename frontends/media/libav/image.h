#pragma once

#include <string_view>

#include "media/libav/libav.h"
#include "streams/pixel_formats.h"

/// libav's pictures in memory. They are called images here, and the library's own are frames.
namespace tercel::media {

/// All that is needed to make sense of an image's bytes.
struct ImageType {
  AVPixelFormat format = AV_PIX_FMT_NONE;
  int width = 0;
  int height = 0;
  AVColorSpace matrix = AVCOL_SPC_UNSPECIFIED;  ///< Taken as BT.601 if unspecified, as FFmpeg does.
  bool full_range = false;

  static ImageType of(const AVFrame& image);

  /// The same in another format, with a matrix and a range that the format can have.
  ImageType as(AVPixelFormat other) const;

  bool operator==(const ImageType&) const = default;
};

streams::LibavFormat describe_format(AVPixelFormat format);

AVPixelFormat format_named(std::string_view name);

/// Converts and scales with swscale, and keeps the primaries and the transfer. Alpha is dropped, not blended.
Owned<AVFrame> convert(const AVFrame& source, const ImageType& type);

}  // namespace tercel::media
