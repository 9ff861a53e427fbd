#include "text.h"

#include <charconv>

namespace tercel::openvino {

std::vector<std::string> split_list(std::string_view text) {
  std::vector<std::string> items(1);
  for (const char letter : text) {
    std::string& item = items.back();
    if (letter != ',') {
      if (letter != ' ' || !item.empty()) item += letter;
    } else if (item.ends_with('\\')) {
      item.back() = letter;
    } else {
      items.emplace_back();
    }
  }
  for (std::string& item : items) item.erase(item.find_last_not_of(' ') + 1);
  std::erase(items, "");
  return items;
}

std::optional<std::int64_t> parse_integer(std::string_view text) {
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

std::string uppercase(std::string_view text) {
  std::string result(text);
  for (char& letter : result) letter = letter >= 'a' && letter <= 'z' ? static_cast<char>(letter - 'a' + 'A') : letter;
  return result;
}

}  // namespace tercel::openvino
