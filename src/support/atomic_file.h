#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <optional>
#include <random>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "tercel/error.h"

namespace tercel {

/// A file that has no name until `commit`, so that neither a failure nor SIGKILL leaves anything half-written. An
/// earlier file's permissions are kept, and a link to it stays a link. Errors leave it to the caller to name the file.
///
/// Some file systems, such as NFS and FAT, have no files without names. There it waits as `staging()`, in plain sight.
class AtomicFile {
 public:
  explicit AtomicFile(std::filesystem::path path) : path_(std::move(path)) {
    std::error_code error;
    const std::filesystem::file_status earlier = status(path_, error);
    if (exists(earlier) && !is_regular_file(earlier)) fail("this is not a regular file");
    target_ = weakly_canonical(path_, error);
    if (error) fail(error.message());
    // Not made from the file's own name, which may be as long as a name can be.
    staging_ = target_.parent_path() / ("tercel-" + std::to_string(std::random_device()()) + ".unfinished");
    // What replaces a private file is private from the start.
    const mode_t mode = mode_of(target_).value_or(0666);
    if (!create_unnamed(mode)) {
      temporary_ = staging_;
      descriptor_ = open_temporary(O_CREAT | O_EXCL, mode);
    }
    mode_ = mode_of(temporary_).value_or(S_IRUSR | S_IWUSR);
    ::fchmod(descriptor_, mode_ | S_IRUSR | S_IWUSR);  // Writers open it again.
  }
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile() {
    ::close(descriptor_);
    ::unlink(staging_.c_str());
  }

  /// Writes the whole content: the parts, in order.
  void write(std::span<const std::string_view> parts) {
    const int descriptor = open_temporary(O_TRUNC | (temporary_ == staging_ ? O_NOFOLLOW : 0));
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

  void commit() { commit_as(target_); }

  /// Gives the file another name than was planned, in the folder of `target()`.
  void commit_as(const std::filesystem::path& name) {
    ::fchmod(descriptor_, mode_of(target_).value_or(mode_));  // Not every file system has permissions.
    if (temporary_ != staging_) {
      if (link_as(name)) return;
      // A link cannot replace a file, so the content goes by the other name for an instant.
      if (errno != EEXIST || !link_as(staging_)) fail(errno);
    }
    if (::rename(staging_.c_str(), name.c_str()) != 0) fail(errno);
  }

  const std::filesystem::path& path() const { return path_; }

  /// `path()`, with links followed.
  const std::filesystem::path& target() const { return target_; }

  /// The only name that the content can have on its way.
  const std::filesystem::path& staging() const { return staging_; }

  /// Where the content waits, for callers that write it themselves.
  const std::filesystem::path& temporary() const { return temporary_; }

 private:
  [[noreturn]] static void fail(const std::string& cause) { throw Error(ErrorCode::io, "cannot write: " + cause); }
  [[noreturn]] static void fail(int cause) { fail(std::generic_category().message(cause)); }

  static std::optional<mode_t> mode_of(const std::filesystem::path& path) {
    struct stat status{};
    return ::stat(path.c_str(), &status) == 0 ? std::optional(status.st_mode & 0777) : std::nullopt;
  }

  bool create_unnamed(mode_t mode) {
    descriptor_ = ::open((target_.parent_path() / ".").c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
    if (descriptor_ < 0) return false;
    temporary_ = "/proc/self/fd/" + std::to_string(descriptor_);
    if (::access(temporary_.c_str(), F_OK) == 0) return true;
    ::close(descriptor_);  // Without /proc, it could never be given a name.
    return false;
  }

  bool link_as(const std::filesystem::path& name) const {
    return ::linkat(AT_FDCWD, temporary_.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
  }

  int open_temporary(int flags, mode_t mode = 0) const {
    const int descriptor = ::open(temporary_.c_str(), O_WRONLY | O_CLOEXEC | flags, mode);
    if (descriptor < 0) fail(errno);
    return descriptor;
  }

  std::filesystem::path path_;
  std::filesystem::path target_;
  std::filesystem::path staging_;
  std::filesystem::path temporary_;
  int descriptor_ = -1;
  mode_t mode_ = 0;  ///< As the umask left it.
};

}  // namespace tercel
