#pragma once

#include <cstddef>
#include <filesystem>
#include <initializer_list>
#include <optional>
#include <span>

#include "support/atomic_file.h"

namespace tercel::media {

/// If there is a file NAME.EXT, renames it to the first NAME-1.EXT, NAME-2.EXT ... that is free, and returns that.
std::optional<std::filesystem::path> move_aside(const std::filesystem::path& path);

/// An `AtomicFile` whose content may turn out to be only a part.
class PendingFile : public AtomicFile {
 public:
  using AtomicFile::AtomicFile;

  /// Writes the whole content: the parts, in order.
  void write(std::initializer_list<std::span<const std::byte>> parts);

  /// In place of `commit`, for content that was cut short. If there is an older NAME.EXT, that stays, and this becomes
  /// the first of NAME-partial.EXT, NAME-partial-1.EXT ... that is free, which is returned.
  std::optional<std::filesystem::path> commit_part();
};

}  // namespace tercel::media
