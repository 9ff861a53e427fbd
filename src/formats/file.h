#pragma once

#include <cstdint>
#include <filesystem>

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

}  // namespace tercel
