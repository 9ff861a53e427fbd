#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace tercel::cli {

/// One label a line, in UTF-8. A blank line is a class with no name, unless only blank lines follow it.
std::vector<std::string> parse_labels(std::string_view text);

std::vector<std::string> read_labels(const std::filesystem::path& path);

}  // namespace tercel::cli
