#pragma once

#include <memory>

#include "media/writing/frame_sink.h"

namespace tercel::media {

bool names_writable_picture(const std::filesystem::path& path);

/// Takes one frame, and refuses a second.
std::unique_ptr<FrameSink> open_picture_sink(const std::filesystem::path& path, int quality);

}  // namespace tercel::media
