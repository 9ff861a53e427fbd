#pragma once

#include "media/writing/writer.h"

namespace tercel::media {

/// Null unless the name's extension is that of a video in a single file.
const AVOutputFormat* video_container_for(const std::filesystem::path& path);

/// Encodes the images at their own timestamps, and copies the audio of `source`, as it is if it can.
std::unique_ptr<Writer> write_video(const std::filesystem::path& path, const AVOutputFormat& container,
                                    std::shared_ptr<const VideoInfo> source, const WriteOptions& options, int threads);

}  // namespace tercel::media
