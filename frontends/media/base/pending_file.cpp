#include "media/base/pending_file.h"

#include <vector>

#include "media/base/failure.h"

namespace tercel::media {
namespace {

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

std::optional<std::filesystem::path> move_aside(const std::filesystem::path& path) {
  if (!std::filesystem::is_regular_file(path)) return std::nullopt;
  std::filesystem::path other = first_free_number(path);
  std::error_code error;
  std::filesystem::rename(path, other, error);
  if (error) fail("cannot move the older file aside: {}", error.message());
  return other;
}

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

}  // namespace tercel::media
