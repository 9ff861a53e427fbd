#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tercel {

/// A Python list of strings, or a dict of them by number, as `str` writes it.
std::vector<std::string> parse_python_labels(std::string_view text);

}  // namespace tercel
