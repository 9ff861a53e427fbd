#pragma once

#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>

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

/// If there is a file NAME.EXT, renames it to the first NAME-1.EXT, NAME-2.EXT ... that is free, and returns that.
std::optional<std::filesystem::path> move_aside(const std::filesystem::path& path);

/// A file that takes its name only on `commit`, so that a failure leaves nothing half-written. An earlier file's
/// permissions are kept, and a link to it stays a link.
class PendingFile {
 public:
  explicit PendingFile(std::filesystem::path path);
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  ~PendingFile();

  /// Writes the whole content: the parts, in order.
  void write(std::initializer_list<std::span<const std::byte>> parts);
  void commit();

  const std::filesystem::path& path() const { return path_; }

  /// Where the content waits, for callers that write it themselves.
  const std::filesystem::path& temporary() const { return temporary_; }

 private:
  std::filesystem::path path_;
  std::filesystem::path target_;
  std::filesystem::path temporary_;
};

}  // namespace tercel::cli
