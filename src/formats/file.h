#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string_view>

#include "tercel/buffer.h"

namespace tercel {

/// A regular file, open for reading. It is never mapped: a mapping would crash the process if the file were cut short.
/// Errors give the cause, and leave it to the caller to name the file.
class File {
 public:
  explicit File(const std::filesystem::path& path);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  std::uint64_t size() const { return size_; }

  /// Throws if the file does not have all of those bytes.
  Buffer read(std::uint64_t offset, std::uint64_t count) const;
  Buffer read_all() const { return read(0, size_); }

 private:
  File() = default;

  int descriptor_ = -1;
  std::uint64_t size_ = 0;
};

/// Throws unless a file of `total` bytes has `count` of them at `offset`.
void require_within(std::uint64_t total, std::uint64_t offset, std::uint64_t count);

Buffer copy_of(std::span<const std::byte> bytes);

inline std::string_view as_text(const Buffer& buffer) {
  return {reinterpret_cast<const char*>(buffer.data()), buffer.size()};
}

/// Some of what `File::read` returned. When it is released, the pages that lie wholly in it go back to the system,
/// though other parts live on; so nothing else may use those bytes.
Buffer part_of(const Buffer& whole, void* start, std::size_t size);

/// Throws if `content` is what a clone made without Git LFS has in place of a large file. `File` asks this on opening.
void refuse_lfs_pointer(std::string_view content);

}  // namespace tercel
