#pragma once

#include "media/writer.h"

namespace tercel::cli {

/// Null unless the name's extension is a picture's.
const AVCodec* picture_encoder_for(const std::filesystem::path& path);

std::unique_ptr<Writer> write_picture(const std::filesystem::path& path, const AVCodec& codec,
                                      const WriteOptions& options);

}  // namespace tercel::cli
