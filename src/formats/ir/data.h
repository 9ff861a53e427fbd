#pragma once

// A layer's attributes. The file does not say what type each has, so they are kept as what they look like, and an
// operator asks for what it expects.

#include <initializer_list>
#include <optional>
#include <utility>

#include "lowering/source.h"

namespace tercel::ir {

/// A list of integers (booleans count), else a list of numbers, else the text.
Attribute parse_attribute(std::string_view text);

/// Accessors throw if the attribute is something else, or is missing and they are given no default.
class Data {
 public:
  explicit Data(const SourceNode& node) : node_(node) {}

  /// These are empty if the attribute is missing.
  std::span<const int64_t> integers(std::string_view name) const;
  Dims dims(std::string_view name) const { return to_dims(integers(name)); }
  std::vector<double> numbers(std::string_view name) const;

  int64_t integer(std::string_view name, std::optional<int64_t> otherwise = {}) const;
  double number(std::string_view name, std::optional<double> otherwise = {}) const;
  bool flag(std::string_view name, bool otherwise = false) const { return integer(name, otherwise) != 0; }

  /// In lower case.
  std::string word(std::string_view name, std::optional<std::string_view> otherwise = {}) const;
  DType dtype(std::string_view name, std::optional<std::string_view> otherwise = {}) const;

  /// What the attribute's word stands for. The first choice is the default.
  template <class T>
  T choice(std::string_view name, std::initializer_list<std::pair<std::string_view, T>> choices) const {
    const std::string given = word(name, choices.begin()->first);
    for (const auto& [spelling, meaning] : choices) {
      if (spelling == given) return meaning;
    }
    fail(ErrorCode::unsupported, "{} '{}' is not supported", name, given);
  }

 private:
  const SourceNode& node_;
};

}  // namespace tercel::ir
