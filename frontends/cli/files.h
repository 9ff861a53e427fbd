#pragma once

#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>

#include "support/atomic_file.h"

/// Reading and writing files. Failures give the cause alone; callers add the file's name with `with_context`.
namespace tercel::cli {

/// A file or a pipe, read from its start.
class InputFile {
 public:
  explicit InputFile(const std::filesystem::path& path);

  /// Fills `bytes` as far as the file goes, and returns how many it got.
  std::size_t read(std::span<std::byte> bytes);

  /// The next `count` bytes, or fewer at the file's end.
  std::string read(std::size_t count);

 private:
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
};

/// An `AtomicFile` that leaves nothing behind even if a second Ctrl-C ends the process at once.
class PendingFile : public AtomicFile {
 public:
  explicit PendingFile(std::filesystem::path path);

  /// Writes the whole content: the parts, in order.
  void write(std::initializer_list<std::span<const std::byte>> parts);
};

}  // namespace tercel::cli
