#include "formats/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "base/error.h"
#include "tercel/watch.h"

namespace tercel {
namespace {

constexpr std::uint64_t kMaxLfsPointerSize = 1024;

[[noreturn]] void fail_with_errno(const char* action) {
  const int cause = errno;
  fail(ErrorCode::io, "cannot {} the file: {}", action, std::generic_category().message(cause));
}

}  // namespace

// Delegating makes the destructor run if the body throws.
File::File(const std::filesystem::path& path) : File() {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  descriptor_ = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  struct stat status{};
  if (descriptor_ < 0 || ::fstat(descriptor_, &status) != 0) fail_with_errno("open");
  if (S_ISDIR(status.st_mode)) fail(ErrorCode::io, "this is a directory, not a file");
  if (!S_ISREG(status.st_mode)) fail(ErrorCode::io, "this is not a regular file");
  size_ = status.st_size;
  if (size_ > kMaxLfsPointerSize) return;
  refuse_lfs_pointer(as_text(read_all()));
}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

Buffer File::read(std::uint64_t offset, std::uint64_t count) const {
  constexpr std::uint64_t kPiece = 16 << 20;  // So that a slow disk can be interrupted.
  require_within(size_, offset, count);
  Buffer buffer = Buffer::allocate(count);
  for (std::uint64_t done = 0; done < count;) {
    Watch::poll();
    const ssize_t got =
        ::pread(descriptor_, buffer.data() + done, std::min(count - done, kPiece), static_cast<off_t>(offset + done));
    if (got == 0) fail(ErrorCode::io, "the file was truncated while it was being read");
    if (got < 0 && errno != EINTR) fail_with_errno("read");
    if (got > 0) done += got;
  }
  return buffer;
}

void require_within(std::uint64_t total, std::uint64_t offset, std::uint64_t count) {
  require(offset <= total && count <= total - offset,
          "the file is truncated: it has {} bytes, but {} are needed at offset {}", total, count, offset);
}

Buffer copy_of(std::span<const std::byte> bytes) {
  Buffer copy = Buffer::allocate(bytes.size());
  std::ranges::copy(bytes, copy.data());
  return copy;
}

Buffer part_of(const Buffer& whole, void* start, std::size_t size) {
  constexpr std::size_t kWorthACall = 64 << 10;
  if (size < kWorthACall) return Buffer::borrow(start, size, whole.owner());
  const auto release = [size, owner = whole.owner()](void* data) {
    const auto page = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
    std::size_t rest = size;
    if (std::align(page, page, data, rest) != nullptr) ::madvise(data, rest / page * page, MADV_DONTNEED);
  };
  return Buffer::borrow(start, size, {start, release});
}

void refuse_lfs_pointer(std::string_view content) {
  require(!content.starts_with("version https://git-lfs"),
          "this is a Git LFS pointer, not the file itself: run `git lfs pull`");
}

}  // namespace tercel
