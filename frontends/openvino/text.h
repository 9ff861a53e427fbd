#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tercel::openvino {

/// The items of a comma-separated list, without the spaces around them. A comma after a backslash is part of an item.
std::vector<std::string> split_list(std::string_view text);

/// Empty unless all of `text` is one integer.
std::optional<std::int64_t> parse_integer(std::string_view text);

std::string uppercase(std::string_view text);

}  // namespace tercel::openvino
