#include "media/reading/byte_input.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <new>

#include "pictures/decoding.h"

namespace tercel::media {
namespace {

constexpr int kBlockBytes = 1 << 16;
constexpr int kMillisecondsBetweenStopChecks = 50;

}  // namespace

ByteInput::ByteInput(const std::string& path, const std::atomic<bool>& stopped) : stopped_(&stopped) {
  // Or opening a named pipe would wait for a writer, and could not be stopped.
  descriptor_ = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor_ < 0) check(AVERROR(errno), "open");
  if (struct stat status{}; fstat(descriptor_, &status) == 0 && S_ISREG(status.st_mode)) size_ = status.st_size;
}

ByteInput::ByteInput(std::span<const std::byte> bytes)
    : size_(bytes.size()), ahead_(reinterpret_cast<const char*>(bytes.data()), bytes.size()), has_ended_(true) {}

ByteInput::~ByteInput() {
  if (libav_ != nullptr) av_free(libav_->buffer);
  avio_context_free(&libav_);
  if (descriptor_ >= 0) close(descriptor_);
}

std::string_view ByteInput::peek(std::size_t count) {
  if (ahead_.size() >= count || has_ended_) return ahead_;
  buffer_.erase(0, buffer_.size() - ahead_.size());
  const std::size_t expected = std::min<std::uint64_t>(count, size_.value_or(0));
  pictures::check_picture_bytes(expected);
  if (expected > buffer_.capacity()) buffer_.reserve(expected + kBlockBytes);
  while (buffer_.size() < count && !has_ended_) {
    const std::size_t before = buffer_.size();
    pictures::check_picture_bytes(before);
    buffer_.resize(before + kBlockBytes);
    buffer_.resize(before + check(receive(&buffer_[before], kBlockBytes), "read"));
    has_ended_ = buffer_.size() == before;
  }
  return ahead_ = buffer_;
}

AVIOContext& ByteInput::for_libav() {
  const auto read = [](void* self, std::uint8_t* target, int count) {
    return static_cast<ByteInput*>(self)->read_for_libav(target, count);
  };
  const auto seek = [](void* self, std::int64_t offset, int whence) {
    return static_cast<ByteInput*>(self)->seek_for_libav(offset, whence);
  };
  auto* buffer = static_cast<unsigned char*>(av_malloc(kBlockBytes));
  if (buffer != nullptr)
    libav_ = avio_alloc_context(buffer, kBlockBytes, 0, this, read, nullptr, size_ ? +seek : nullptr);
  if (libav_ != nullptr) return *libav_;
  av_free(buffer);
  throw std::bad_alloc();
}

int ByteInput::receive(void* target, int count) {
  while (!*stopped_) {
    if (pollfd pipe{descriptor_, POLLIN}; !size_ && poll(&pipe, 1, kMillisecondsBetweenStopChecks) <= 0) continue;
    if (const ssize_t done = read(descriptor_, target, count); done >= 0) return static_cast<int>(done);
    if (errno != EINTR && errno != EAGAIN) return AVERROR(errno);
  }
  return AVERROR_EXIT;
}

int ByteInput::read_for_libav(std::uint8_t* target, int count) {
  int done = 0;
  if (position_ < std::ssize(ahead_)) {
    done = static_cast<int>(ahead_.copy(reinterpret_cast<char*>(target), count, position_));
  } else if (descriptor_ >= 0) {
    done = size_ && lseek(descriptor_, position_, SEEK_SET) < 0 ? AVERROR(errno) : receive(target, count);
  }
  position_ += std::max(done, 0);
  return done == 0 ? AVERROR_EOF : done;
}

std::int64_t ByteInput::seek_for_libav(std::int64_t offset, int whence) {
  // A file that is still being recorded grows.
  if (whence == AVSEEK_SIZE) return descriptor_ >= 0 ? lseek(descriptor_, 0, SEEK_END) : std::ssize(ahead_);
  return whence == SEEK_SET && offset >= 0 ? position_ = offset : AVERROR(EINVAL);
}

}  // namespace tercel::media
