#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

namespace tercel::cli {

/// 8-bit RGB pixels, top row first, with no padding.
struct Picture {
  int width = 0;
  int height = 0;
  std::vector<std::uint8_t> rgb;
};

/// Decodes a JPEG or PNG file, turned the way that its EXIF orientation asks. Alpha is dropped.
Picture read_picture(const std::filesystem::path& path);

}  // namespace tercel::cli
