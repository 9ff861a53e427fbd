extern "C" {
#include <libavutil/log.h>
}

#include <mutex>

#include "media/clips.h"

namespace tercel::media {
namespace {

using MediaLog = InAFolder;

TEST_F(MediaLog, TheProgramHearsItsOwnMessagesAndNoOthers) {
  static std::mutex mutex;
  static std::vector<std::string> heard;
  forward_libav_log([](void*, int, const char* format, std::va_list) {
    const std::scoped_lock lock(mutex);
    heard.emplace_back(format);
  });
  write_clip("v.mp4", 10, {.frame_rate = 25, .threads = 2});
  for ([[maybe_unused]] const SourceFrame& frame : Reader("v.mp4", {.threads = 2}))
    av_log(nullptr, AV_LOG_INFO, "mine");
  forward_libav_log(av_log_default_callback);
  EXPECT_EQ(heard, std::vector<std::string>(10, "mine"));
}

}  // namespace
}  // namespace tercel::media
