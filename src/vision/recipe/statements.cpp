#include "vision/recipe/statements.h"

#include <utility>

#include "base/error.h"
#include "vision/recipe/text.h"

namespace tercel {

void Statements::state(std::string_view name, Statement statement) {
  if (has(name)) return;
  check_setting(name, statement.value);
  statement.value = std::string(trim(statement.value));
  settings.emplace(name, std::move(statement));
}

void Statements::suggest(std::string_view list, const std::string& source) {
  for (const std::string_view item : split(list, ' ')) {
    const std::vector<std::string_view> sides = split(item, '=');
    const auto state_item = [&] { state(sides.front(), {std::string(sides.back()), source}); };
    if (!item.empty()) with_context(state_item, "{}", sides.front());
  }
}

Settings Statements::parsed() const {
  Settings result;
  for (const auto& [name, statement] : settings) apply_setting(name, statement.value, result);
  return result;
}

}  // namespace tercel
