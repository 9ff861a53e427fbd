#pragma once

#include "media/reading/frame_source.h"
#include "streams/stream.h"

namespace tercel::media {

/// Starts to receive a URL, a device or standard input into `stream`, on a thread of its own, so that the sender is
/// never kept waiting. The thread that reads decodes.
std::unique_ptr<FrameSource> open_camera(std::shared_ptr<streams::Stream> stream, const ReadOptions& options);

}  // namespace tercel::media
