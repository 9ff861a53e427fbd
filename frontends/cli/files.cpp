#include "files.h"

#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <system_error>
#include <utility>

#include "failure.h"
#include "interruption.h"

namespace tercel::cli {
namespace {

[[noreturn]] void fail_to(const char* action, int error = errno) {
  fail("cannot {}: {}", action, std::generic_category().message(error));
}

/// Not made from the file's own name, which may be as long as a name can be.
std::string temporary_name() {
  static std::atomic<std::size_t> count = 0;
  return fmt::format(".tercel-{}-{}", getpid(), count++);
}

std::filesystem::path target_of(const std::filesystem::path& path) {
  std::error_code error;
  if (is_other(status(path, error))) fail("cannot write: this is not a regular file");
  std::filesystem::path target = weakly_canonical(path, error);
  if (error) fail_to("write", error.value());
  return target;
}

}  // namespace

InputFile::InputFile(const std::filesystem::path& path) : file_(std::fopen(path.c_str(), "rb"), std::fclose) {
  if (!file_) fail_to("open");
}

std::size_t InputFile::read(std::span<std::byte> bytes) {
  if (bytes.empty()) return 0;
  const std::size_t count = std::fread(bytes.data(), 1, bytes.size(), file_.get());
  if (std::ferror(file_.get())) fail_to("read");
  return count;
}

std::string InputFile::read(std::size_t count) {
  std::string bytes(count, '\0');
  bytes.resize(read(std::as_writable_bytes(std::span(bytes))));
  return bytes;
}

std::optional<std::filesystem::path> move_aside(const std::filesystem::path& path) {
  if (!std::filesystem::is_regular_file(path)) return std::nullopt;
  for (int number = 1;; ++number) {
    std::filesystem::path other = path;
    other.replace_filename(fmt::format("{}-{}{}", path.stem().native(), number, path.extension().native()));
    if (std::filesystem::exists(std::filesystem::symlink_status(other))) continue;
    if (std::rename(path.c_str(), other.c_str()) != 0) fail_to("move the older file aside");
    return other;
  }
}

PendingFile::PendingFile(std::filesystem::path path)
    : path_(std::move(path)), target_(target_of(path_)), temporary_(target_.parent_path() / temporary_name()) {
  remove_on_abrupt_end(temporary_);
}

PendingFile::~PendingFile() { std::remove(temporary_.c_str()); }

void PendingFile::write(std::initializer_list<std::span<const std::byte>> parts) {
  if (std::filesystem::is_directory(path_)) fail_to("write", EISDIR);
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(temporary_.c_str(), "wb"), std::fclose);
  if (!file) fail_to("write");
  for (const auto& part : parts) {
    if (!part.empty() && std::fwrite(part.data(), part.size(), 1, file.get()) != 1) fail_to("write");
  }
  if (std::fclose(file.release()) != 0) fail_to("write");
}

void PendingFile::commit() {
  std::error_code ignored;  // Not every file system has permissions.
  if (const auto earlier = status(target_, ignored); is_regular_file(earlier))
    permissions(temporary_, earlier.permissions() & std::filesystem::perms::all, ignored);
  if (std::rename(temporary_.c_str(), target_.c_str()) != 0) fail_to("write");
}

}  // namespace tercel::cli
