#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "support/text.h"

namespace tercel {

/// "a, b or c".
std::string alternatives(const std::vector<std::string_view>& names);

/// The start of `text` in quotes, with control characters escaped, so that a message takes one line.
std::string excerpt(std::string_view text);

/// `text` without a byte order mark. Throws if it is binary.
std::string_view as_utf8(std::string_view text);

bool is_utf8(std::string_view text);

/// Whether there is a file to read. One that cannot be looked at counts as missing.
bool is_file(const std::filesystem::path& path);

/// All of a file or a pipe, up to 64 MiB, with UTF-16 turned into UTF-8. Errors leave it to the caller to name the
/// file.
std::string read_text(const std::filesystem::path& path);

}  // namespace tercel
