#pragma once

#include "media/reading/reader.h"

namespace tercel::media {

/// Decodes the main video stream of a file, or a picture of a kind that `read_picture` does not know. The container is
/// `format`, or else found from the content.
std::unique_ptr<Reader> read_video(Owned<AVIOContext> file, const ReadOptions& options,
                                   const AVInputFormat* format = nullptr);

}  // namespace tercel::media
