#pragma once

#include "media/writing/writer.h"

namespace tercel::media {

/// Null unless the name's extension is a picture's.
const AVCodec* picture_encoder_for(const std::filesystem::path& path);

std::unique_ptr<Writer> write_picture(const std::filesystem::path& path, const AVCodec& codec,
                                      const WriteOptions& options);

}  // namespace tercel::media
