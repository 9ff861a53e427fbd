#pragma once

#include <memory>

#include "media/libav/libav.h"
#include "tercel/frame.h"

/// Between libav's images and the library's frames. Neither way copies a pixel.
namespace tercel::media {

/// The same image if a frame can have its format, as all the common ones can, and otherwise a conversion of it.
Owned<AVFrame> in_frame_format(Owned<AVFrame> image);

/// `image` comes from `in_frame_format`.
Frame as_frame(const std::shared_ptr<AVFrame>& image);

/// Borrows the planes of `frame`, which was made from `original` and has its colour space and timestamp.
Owned<AVFrame> as_image(const Frame& frame, const AVFrame& original);

}  // namespace tercel::media
