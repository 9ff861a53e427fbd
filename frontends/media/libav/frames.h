#pragma once

#include <vector>

#include "media/libav/libav.h"
#include "streams/pixel_formats.h"
#include "tercel/frame.h"

/// Between libav's images and frames.
namespace tercel::media {

/// What a container says of all its images.
struct StreamDescription {
  streams::FrameTags tags;
  std::vector<std::byte> profile;

  static StreamDescription of(const AVStream& stream);
};

/// The frame that a decoded image stands for. It shares the pixels where it can, but if `writable`, not with the
/// decoder.
Frame as_frame(Owned<AVFrame> image, const StreamDescription& stream, bool writable);

/// The same frame if libav has its format and its range of samples, and otherwise a conversion of it.
Frame in_libav_format(const Frame& frame);

/// Borrows the planes of a frame that comes from `in_libav_format`. It keeps those tags of its source that still hold.
Owned<AVFrame> as_image(const Frame& frame, const streams::FrameTags& source);

}  // namespace tercel::media
