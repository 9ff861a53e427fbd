#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tercel/tensor.h"

namespace tercel::cli {

/// `text` without white space at either end.
std::string_view trim(std::string_view text);

/// The trimmed pieces between separators; one more than there are separators.
std::vector<std::string_view> split(std::string_view text, char separator);

/// The number that all of `text` spells, if any.
template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  Number number{};
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || stop != text.data() + text.size()) return std::nullopt;
  return number;
}

/// `text` with its control characters escaped, so that a name from a file takes one line and cannot steer a terminal.
std::string printable(std::string_view text);

/// "f32[1,3,224,224]".
std::string describe(const Tensor& tensor);

}  // namespace tercel::cli
