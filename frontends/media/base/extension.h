#pragma once

#include <algorithm>
#include <filesystem>
#include <string_view>

#include "support/text.h"

namespace tercel::media {

/// `extensions` is a list such as "jpg,jpeg". The case of the path's does not count.
inline bool has_extension(const std::filesystem::path& path, std::string_view extensions) {
  const std::size_t dot = path.native().rfind('.');
  if (dot == std::string::npos) return false;
  return std::ranges::count(split(extensions, ','), lowercase(path.native().substr(dot + 1))) != 0;
}

}  // namespace tercel::media
