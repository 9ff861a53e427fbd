#pragma once

#include <string_view>

#include "vision/recipe/json.h"

namespace tercel {

/// The first document of a YAML text, which must be a mapping. Every scalar is a string, and an alias is null.
Json parse_yaml_mapping(std::string_view text);

}  // namespace tercel
