#include "vision/recipe/statements.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "vision/recipe/presets.h"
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

void Statements::expand_preset() {
  const auto preset = settings.find("preset");
  if (preset == settings.end()) return;
  Statements meaning;
  meaning.suggest(settings_of_preset(preset->second.value), "preset " + preset->second.value);
  for (auto& [name, statement] : meaning.settings) statement.firm = true;
  settings.merge(meaning.settings);
}

void Statements::retract(std::initializer_list<std::string_view> names) {
  std::erase_if(settings,
                [&](const auto& entry) { return !entry.second.firm && std::ranges::count(names, entry.first) > 0; });
}

Settings Statements::parsed() const {
  Settings result;
  for (const auto& [name, statement] : settings) apply_setting(name, statement.value, result);
  return result;
}

}  // namespace tercel
