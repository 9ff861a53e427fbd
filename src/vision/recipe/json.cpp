#include "vision/recipe/json.h"

#include <set>

#include "base/error.h"
#include "vision/recipe/labels.h"
#include "vision/recipe/text.h"

namespace tercel {

Json parse_json_object(std::string_view text) {
  std::vector<std::set<std::string>> keys;  // Of each object that is open.
  const auto check = [&](int depth, Json::parse_event_t event, Json& parsed) {
    require_argument(depth <= kMaxJsonDepth, "values are nested more than {} deep", kMaxJsonDepth);
    if (event == Json::parse_event_t::object_start) keys.emplace_back();
    if (event == Json::parse_event_t::object_end) keys.pop_back();
    if (event == Json::parse_event_t::key && !keys.back().insert(parsed.get<std::string>()).second) {
      fail(ErrorCode::invalid_argument, "{} is given twice", excerpt(parsed.get<std::string>()));
    }
    return true;
  };
  Json value = Json::parse(as_utf8(text), check, true, true);
  require_argument(value.is_object(), "expected a JSON object, got {}", value.type_name());
  return value;
}

void reading(const std::filesystem::path& path, FunctionRef<void()> body) {
  try {
    with_context(body, "{}", path.string());
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();  // It starts with the library's code, in brackets.
    fail(ErrorCode::invalid_argument, "{}: {}", path.string(), trim(message.substr(message.find(']') + 1)));
  }
}

std::string setting_text(const Json& value, std::string_view separator) {
  if (value.is_string()) return value.get<std::string>();
  if (value.is_number()) return fmt::format("{}", value.get<double>());
  require_argument(value.is_array(), "expected text, a number or a list, got {}", value.type_name());
  std::string text;
  for (const Json& item : value) text.append(text.empty() ? "" : separator).append(setting_text(item));
  return text;
}

std::vector<std::string> labels_from_json(const Json& value) {
  require_argument(value.is_structured(), "expected a list of names, got {}", value.type_name());
  std::vector<std::string> names;
  for (const auto& item : value.items())
    set_label(names, item.key(), item.value().is_null() ? "" : setting_text(item.value()));
  return names;
}

}  // namespace tercel
