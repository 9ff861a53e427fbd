#include "media/libav/libav.h"

#include <array>
#include <cstdarg>
#include <utility>

#include "media/base/failure.h"
#include "support/text.h"

namespace tercel::media {
namespace {

thread_local Complaint* listener = nullptr;

}  // namespace

int check(int status, std::string_view action) {
  if (status >= 0) return status;
  if (listener != nullptr && !listener->text().empty()) fail("cannot {}: {}", action, listener->text());
  std::array<char, AV_ERROR_MAX_STRING_SIZE> cause{};
  fail("cannot {}: {}", action, av_make_error_string(cause.data(), cause.size(), status));
}

Owned<AVIOContext> open_file(const std::string& path, int mode) {
  AVIOContext* file = nullptr;
  check(avio_open(&file, ("file:" + path).c_str(), mode), mode == AVIO_FLAG_READ ? "open" : "write");
  return own(file);
}

void capture_libav_log() {
  av_log_set_callback([](void* subject, int level, const char* format, std::va_list arguments) {
    if (level > AV_LOG_ERROR || listener == nullptr || !listener->text_.empty()) return;
    if (listener->subject_ != nullptr && listener->subject_ != subject) return;
    std::array<char, 256> text{};
    std::vsnprintf(text.data(), text.size(), format, arguments);
    listener->text_ = trim(text.data());
  });
}

Complaint::Complaint(const void* subject) : subject_(subject), outer_(std::exchange(listener, this)) {}

Complaint::~Complaint() { listener = outer_; }

}  // namespace tercel::media
