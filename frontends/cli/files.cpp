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

/// For NAME.EXT, NAME`mark`.EXT.
std::filesystem::path marked(std::filesystem::path path, std::string_view mark) {
  return path.replace_filename(fmt::format("{}{}{}", path.stem().native(), mark, path.extension().native()));
}

bool is_taken(const std::filesystem::path& path) { return exists(symlink_status(path)); }

std::filesystem::path first_free_number(const std::filesystem::path& path) {
  for (int number = 1;; ++number) {
    if (std::filesystem::path other = marked(path, fmt::format("-{}", number)); !is_taken(other)) return other;
  }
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
  std::filesystem::path other = first_free_number(path);
  if (std::rename(path.c_str(), other.c_str()) != 0) fail_to("move the older file aside");
  return other;
}

PendingFile::PendingFile(std::filesystem::path path) : AtomicFile(std::move(path)) { remove_on_abrupt_end(staging()); }

std::optional<std::filesystem::path> PendingFile::commit_part() {
  if (!exists(target())) {
    commit();
    return std::nullopt;
  }
  std::filesystem::path other = marked(is_symlink(path()) ? target() : path(), "-partial");
  if (is_taken(other)) other = first_free_number(other);
  commit_as(other);
  return other;
}

void PendingFile::write(std::initializer_list<std::span<const std::byte>> parts) {
  std::vector<std::string_view> views;
  for (const auto& part : parts) views.emplace_back(reinterpret_cast<const char*>(part.data()), part.size());
  AtomicFile::write(views);
}

}  // namespace tercel::cli
