#include "files.h"

#include <cerrno>
#include <system_error>
#include <utility>
#include <vector>

#include "failure.h"
#include "interruption.h"

namespace tercel::cli {
namespace {

[[noreturn]] void fail_to(const char* action) {
  const int error = errno;
  fail("cannot {}: {}", action, std::generic_category().message(error));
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

PendingFile::PendingFile(std::filesystem::path path) : AtomicFile(std::move(path)) {
  remove_on_abrupt_end(temporary());
}

void PendingFile::write(std::initializer_list<std::span<const std::byte>> parts) {
  std::vector<std::string_view> views;
  for (const auto& part : parts) views.emplace_back(reinterpret_cast<const char*>(part.data()), part.size());
  AtomicFile::write(views);
}

}  // namespace tercel::cli
