#pragma once

#include <gmock/gmock.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

#include "tercel/error.h"
#include "tercel/media.h"

namespace tercel::media {

/// Runs each test in an empty working folder.
class InAFolder : public testing::Test {
 protected:
  InAFolder() {
    std::filesystem::create_directories(folder_);
    std::filesystem::current_path(folder_);
  }

  ~InAFolder() override {
    std::filesystem::current_path(before_);
    std::filesystem::remove_all(folder_);
  }

 private:
  std::filesystem::path before_ = std::filesystem::current_path();
  std::filesystem::path folder_ = std::filesystem::temp_directory_path() / ("tercel-media-" + std::to_string(getpid()));
};

inline void fill_plane(const Frame& frame, std::size_t plane, int level) {
  for (int y = 0; y < frame.rows(plane); ++y)
    std::fill_n(frame.row(plane, y), frame.row_bytes(plane), static_cast<std::byte>(level));
}

inline Frame flat(int level, int width = 64, int height = 48) {
  Frame frame = Frame::allocate(PixelFormat::rgb, width, height);
  fill_plane(frame, 0, level);
  return frame;
}

inline int level_of(const Frame& frame) { return std::to_integer<int>(*frame.converted(PixelFormat::grey).row(0, 0)); }

/// Frame N has the level 8 N.
inline void write_clip(const std::filesystem::path& path, int count, const WriteOptions& options = {.frame_rate = 25}) {
  Writer writer(path, options);
  for (int number = 0; number < count; ++number) writer.write(flat(8 * number));
  writer.finish();
}

inline std::vector<SourceFrame> frames_of(Reader reader) {
  std::vector<SourceFrame> frames;
  std::ranges::copy(reader, std::back_inserter(frames));
  return frames;
}

inline std::string content_of(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator(file), {}};
}

inline auto fails_with(ErrorCode code, const std::string& start) {
  return testing::Throws<Error>(testing::AllOf(testing::Property(&Error::code, code),
                                               testing::Property(&Error::what, testing::StartsWith(start))));
}

}  // namespace tercel::media
