#include "formats/ir/data.h"

#include "formats/ir/text.h"

namespace tercel::ir {
namespace {

template <class T>
std::optional<std::vector<T>> parse_all(std::span<const std::string_view> items,
                                        std::optional<T> (*parse)(std::string_view)) {
  std::vector<T> values;
  for (const std::string_view item : items) {
    const std::optional<T> value = parse(item);
    if (!value) return std::nullopt;
    values.push_back(*value);
  }
  return values;
}

template <class T>
T single(std::span<const T> values, std::string_view name, std::optional<T> otherwise) {
  require_well_formed(!values.empty() || otherwise, "attribute '{}' is missing", name);
  require_well_formed(values.size() <= 1, "attribute '{}' should be one number, but has {}", name, values.size());
  return values.empty() ? *otherwise : values[0];
}

}  // namespace

Attribute parse_attribute(std::string_view text) {
  if (const std::string word = lowercase(text); word == "true" || word == "false") {
    return std::vector<int64_t>{word == "true"};
  }
  const std::vector<std::string_view> items = split_list(text);
  if (auto integers = parse_all(items, parse_integer)) return *std::move(integers);
  if (auto numbers = parse_all(items, parse_real)) return *std::move(numbers);
  return std::string(text);
}

std::span<const int64_t> Data::integers(std::string_view name) const {
  if (!node_.has(name)) return {};
  return node_.get<std::vector<int64_t>>(name);
}

std::vector<double> Data::numbers(std::string_view name) const {
  const auto found = node_.attributes.find(name);
  if (found == node_.attributes.end()) return {};
  if (const auto* whole = std::get_if<std::vector<int64_t>>(&found->second)) return {whole->begin(), whole->end()};
  return node_.get<std::vector<double>>(name);
}

int64_t Data::integer(std::string_view name, std::optional<int64_t> otherwise) const {
  return single(integers(name), name, otherwise);
}

double Data::number(std::string_view name, std::optional<double> otherwise) const {
  return single<double>(numbers(name), name, otherwise);
}

std::string Data::word(std::string_view name, std::optional<std::string_view> otherwise) const {
  return lowercase(otherwise && !node_.has(name) ? *otherwise : node_.get<std::string>(name));
}

DType Data::dtype(std::string_view name, std::optional<std::string_view> otherwise) const {
  return parse_dtype(word(name, otherwise));
}

}  // namespace tercel::ir
