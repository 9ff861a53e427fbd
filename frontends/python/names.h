#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include "tercel/error.h"

namespace tercel::python {

/// Python's words for the enumerators of a setting, in their order.
template <class Enum, std::size_t Count>
struct Names {
  std::string_view setting;
  std::array<std::string_view, Count> words;

  std::string_view operator[](Enum value) const { return words.at(static_cast<std::size_t>(value)); }

  Enum parse(std::string_view word) const {
    const auto found = std::ranges::find(words, word);
    if (found != words.end()) return static_cast<Enum>(found - words.begin());
    std::string message = std::string(setting) + " is one of";
    for (const std::string_view choice : words) message.append(" '").append(choice).append("',");
    throw Error(ErrorCode::invalid_argument, message.append(" not '").append(word).append("'"));
  }
};

}  // namespace tercel::python
