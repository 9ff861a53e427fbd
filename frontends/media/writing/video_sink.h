#pragma once

#include "media/reading/frame_source.h"
#include "media/writing/frame_sink.h"
#include "tercel/media/writer.h"

namespace tercel::media {

/// Null unless the name's extension is that of a video in a single file.
const AVOutputFormat* video_container_for(const std::filesystem::path& path);

/// Encodes the frames, and copies the audio of `source`, as it is if it can. A video that is `live` may never end, so
/// it is written in place, and can be played at any time.
std::unique_ptr<FrameSink> open_video_sink(const std::filesystem::path& path, const AVOutputFormat& container,
                                           std::shared_ptr<const VideoHeader> source, const WriteOptions& options,
                                           bool live);

}  // namespace tercel::media
