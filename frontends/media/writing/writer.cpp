#include "media/writing/writer.h"

#include <utility>

#include "media/base/failure.h"
#include "media/writing/picture_writer.h"
#include "media/writing/video_writer.h"

namespace tercel::media {

std::unique_ptr<Writer> open_writer(const std::filesystem::path& path, std::shared_ptr<const VideoInfo> video,
                                    const WriteOptions& options, int threads) {
  std::error_code shows_on_writing;
  std::filesystem::create_directories(path.parent_path(), shows_on_writing);
  if (const AVCodec* codec = picture_encoder_for(path)) return write_picture(path, *codec, options);
  const AVOutputFormat* container = video_container_for(path);
  if (container == nullptr || !video) {
    fail("expected a name that ends in {} or the like", video ? ".mp4, .mkv, .webm" : ".png, .jpg, .webp");
  }
  return write_video(path, *container, std::move(video), options, threads);
}

bool names_writable_format(const std::filesystem::path& path) {
  return picture_encoder_for(path) != nullptr || video_container_for(path) != nullptr;
}

}  // namespace tercel::media
