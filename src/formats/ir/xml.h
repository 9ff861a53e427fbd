#pragma once

#include <pugixml.hpp>
#include <string_view>

#include "formats/ir/text.h"

namespace tercel::ir {

using Element = pugi::xml_node;

/// Empty if the attribute is missing.
inline std::string_view text_of(Element element, const char* attribute) { return element.attribute(attribute).value(); }

inline int64_t integer_of(Element element, const char* attribute, std::optional<int64_t> otherwise = {}) {
  const std::string_view text = text_of(element, attribute);
  require(!text.empty() || otherwise, "<{}> has no '{}'", element.name(), attribute);
  const std::optional<int64_t> value = text.empty() ? otherwise : parse_integer(text);
  require(value.has_value(), "the '{}' of <{}> is '{}', not an integer", attribute, element.name(), text);
  return *value;
}

}  // namespace tercel::ir
