#include "media/libav/log.h"

#include <array>
#include <atomic>
#include <cstdio>
#include <mutex>
#include <utility>

#include "media/libav/libav.h"
#include "support/text.h"
#include "tercel/media/libav_log.h"

namespace tercel::media {
namespace {

std::atomic<LibavLog> program_log = av_log_default_callback;
thread_local bool is_own_thread = false;
thread_local Complaint* listener = nullptr;

/// A codec's threads each have a copy of its context, and so of the mark in it.
bool is_own_codec(void* subject) {
  return subject != nullptr && *static_cast<const AVClass**>(subject) == avcodec_get_class() &&
         static_cast<AVCodecContext*>(subject)->opaque == &program_log;
}

void sort_message(void* subject, int level, const char* format, std::va_list arguments) {
  if (!is_own_thread && !is_own_codec(subject)) {
    if (const LibavLog log = program_log) log(subject, level, format, arguments);
  } else if (level <= AV_LOG_ERROR && listener != nullptr && listener->wants(subject)) {
    std::array<char, 256> text{};
    std::vsnprintf(text.data(), text.size(), format, arguments);
    listener->note(std::string(trim(text.data())));
  }
}

}  // namespace

void forward_libav_log(LibavLog log) {
  program_log = log;
  av_log_set_callback(sort_message);
}

OwnLog::OwnLog() : was_own_(std::exchange(is_own_thread, true)) {
  static std::once_flag listening;
  std::call_once(listening, av_log_set_callback, sort_message);
}

OwnLog::~OwnLog() { is_own_thread = was_own_; }

void own_log_of(AVCodecContext& codec) { codec.opaque = &program_log; }

Complaint::Complaint(const void* subject) : subject_(subject), outer_(std::exchange(listener, this)) {}

Complaint::~Complaint() { listener = outer_; }

Complaint* Complaint::current() { return listener; }

}  // namespace tercel::media
