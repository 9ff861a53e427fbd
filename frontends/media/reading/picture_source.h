#pragma once

#include "media/reading/byte_input.h"
#include "media/reading/frame_source.h"

namespace tercel::media {

/// Takes all of the input for one picture.
std::unique_ptr<FrameSource> open_picture(std::unique_ptr<ByteInput> input, const ReadOptions& options);

/// Takes it for one picture or more, of the kinds that `PictureSplitter` knows, and gives each as soon as it has come.
std::unique_ptr<FrameSource> open_pictures(std::unique_ptr<ByteInput> input, const ReadOptions& options);

}  // namespace tercel::media
