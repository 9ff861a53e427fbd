#include "formats/ir/text.h"

#include <charconv>

#include "base/dtype.h"
#include "tercel/network.h"

namespace tercel::ir {
namespace {

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

template <class T>
std::optional<T> parse(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

}  // namespace

std::string lowercase(std::string_view text) {
  std::string result(text);
  for (char& letter : result) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return result;
}

std::vector<std::string_view> split_list(std::string_view text) {
  std::vector<std::string_view> items;
  size_t start = 0;
  for (size_t at = 0; at <= text.size(); ++at) {
    if (at < text.size() && (text[at] != ',' || (at > 0 && text[at - 1] == '\\'))) continue;
    const std::string_view item = trimmed(text.substr(start, at - start));
    if (!item.empty()) items.push_back(item);
    start = at + 1;
  }
  return items;
}

std::optional<int64_t> parse_integer(std::string_view text) { return parse<int64_t>(trimmed(text)); }

std::optional<double> parse_number(std::string_view text) { return parse<double>(trimmed(text)); }

std::optional<Shape> parse_shape(std::string_view text) {
  if (trimmed(text) == "...") return std::nullopt;
  Shape shape;
  for (const std::string_view item : split_list(text)) {
    const bool open = item == "?" || item.find("..") != std::string_view::npos;
    const std::optional<int64_t> size = open ? kDynamic : parse_integer(item);
    require(size && *size >= kDynamic, "'{}' is not a shape", text);
    shape.push_back(*size);
  }
  return shape;
}

std::optional<DType> find_dtype(std::string_view name) {
  std::string key = lowercase(name);
  if (key.starts_with("fp")) key.erase(1, 1);
  return key == "boolean" ? DType::boolean : dtype_named(key);
}

DType parse_dtype(std::string_view name) {
  require(!name.empty(), "the element type is missing");
  const std::optional<DType> dtype = find_dtype(name);
  if (!dtype) fail(ErrorCode::unsupported, "element type '{}' is not supported", name);
  return *dtype;
}

}  // namespace tercel::ir
