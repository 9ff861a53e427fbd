#pragma once

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <optional>
#include <random>
#include <span>
#include <string_view>
#include <system_error>
#include <utility>

#include "tercel/error.h"

namespace tercel {

/// A file that takes its name only on `commit`, so that a failure leaves nothing half-written. An earlier file's
/// permissions are kept, and a link to it stays a link. Errors leave it to the caller to name the file.
class AtomicFile {
 public:
  explicit AtomicFile(std::filesystem::path path) : path_(std::move(path)) {
    std::error_code error;
    const std::filesystem::file_status earlier = status(path_, error);
    if (exists(earlier) && !is_regular_file(earlier)) fail("this is not a regular file");
    target_ = weakly_canonical(path_, error);
    if (error) fail(error.message());
    // Not made from the file's own name, which may be as long as a name can be.
    temporary_ = target_.parent_path() / fmt::format(".tercel-{:08x}", std::random_device()());
    // What replaces a private file is private from the start.
    const int descriptor = open_temporary(O_CREAT | O_EXCL, mode_of(target_).value_or(0666));
    mode_ = mode_of(temporary_).value_or(S_IRUSR | S_IWUSR);
    ::fchmod(descriptor, mode_ | S_IRUSR | S_IWUSR);  // Writers open it again.
    ::close(descriptor);
  }
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile() { ::unlink(temporary_.c_str()); }

  /// Writes the whole content: the parts, in order.
  void write(std::span<const std::string_view> parts) {
    const int descriptor = open_temporary(O_TRUNC | O_NOFOLLOW);
    int cause = 0;
    for (std::string_view rest : parts) {
      while (!rest.empty() && cause == 0) {
        const ssize_t done = ::write(descriptor, rest.data(), rest.size());
        if (done > 0) rest.remove_prefix(done);
        if (done < 0 && errno != EINTR) cause = errno;
      }
    }
    if (::close(descriptor) != 0 && cause == 0) cause = errno;
    if (cause != 0) fail(cause);
  }

  void commit() {
    ::chmod(temporary_.c_str(), mode_of(target_).value_or(mode_));  // Not every file system has permissions.
    if (::rename(temporary_.c_str(), target_.c_str()) != 0) fail(errno);
  }

  const std::filesystem::path& path() const { return path_; }

  /// Where the content waits, for callers that write it themselves.
  const std::filesystem::path& temporary() const { return temporary_; }

 private:
  [[noreturn]] static void fail(const std::string& cause) { throw Error(ErrorCode::io, "cannot write: " + cause); }
  [[noreturn]] static void fail(int cause) { fail(std::generic_category().message(cause)); }

  static std::optional<mode_t> mode_of(const std::filesystem::path& path) {
    struct stat status{};
    return ::stat(path.c_str(), &status) == 0 ? std::optional(status.st_mode & 0777) : std::nullopt;
  }

  int open_temporary(int flags, mode_t mode = 0) const {
    const int descriptor = ::open(temporary_.c_str(), O_WRONLY | O_CLOEXEC | flags, mode);
    if (descriptor < 0) fail(errno);
    return descriptor;
  }

  std::filesystem::path path_;
  std::filesystem::path target_;
  std::filesystem::path temporary_;
  mode_t mode_ = 0;  ///< As the umask left it.
};

}  // namespace tercel
