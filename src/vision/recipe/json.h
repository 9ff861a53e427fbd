#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "base/function_ref.h"

namespace tercel {

using Json = nlohmann::json;

/// Copying a value recurses, so its depth needs a bound.
inline constexpr int kMaxJsonDepth = 64;

/// Parses a JSON object, which may have comments.
Json parse_json_object(std::string_view text);

/// Runs `body`, and turns its errors, the JSON library's too, into ones that name the file.
void reading(const std::filesystem::path& path, FunctionRef<void()> body);

/// A string as it is, a number's digits, or a list of those with `separator` between.
std::string setting_text(const Json& value, std::string_view separator = ",");

/// A list of names, or an object of them by number.
std::vector<std::string> labels_from_json(const Json& value);

}  // namespace tercel
