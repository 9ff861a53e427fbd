#pragma once

#include "media/reading/byte_input.h"
#include "media/reading/frame_source.h"

namespace tercel::media {

/// Decodes the main video stream of a file, or a picture of a kind that `read_picture` does not know. The container is
/// `format`, or else found from the content.
std::unique_ptr<FrameSource> open_video(std::unique_ptr<ByteInput> input, const ReadOptions& options,
                                        const AVInputFormat* format = nullptr);

}  // namespace tercel::media
