#pragma once

#include <string>
#include <vector>

namespace tercel::media {

struct WriteOptions {
  std::string codec;                       ///< FFmpeg's name for a video encoder or its codec; empty for the default.
  int quality = 80;                        ///< From 1 to 100.
  std::vector<std::string> codec_options;  ///< Each NAME=VALUE.
  bool audio = true;
};

}  // namespace tercel::media
