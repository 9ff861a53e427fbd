#pragma once

// Reading a node's attributes and constant inputs, in the ways that many operators share.

#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "lowering/compose/windows.h"
#include "lowering/lowering.h"

namespace tercel::onnx {

using Node = const NodeLowering;
using Integers = std::vector<int64_t>;

inline bool flag(Node& node, std::string_view attribute, bool otherwise = false) {
  return node.get<int64_t>(attribute, otherwise) != 0;
}

/// An attribute with an entry for each of some axes; empty if the node lacks it.
Dims dims(Node& node, std::string_view attribute);

/// A list that older operator sets give as an attribute, and newer ones as an input; empty if the node has neither.
Integers attribute_or_input(Node& node, std::string_view attribute, size_t index);

/// The meaning of a string attribute, of a node that is lowered or one that runs by itself. The first option is the
/// default.
template <class T>
T choice(const auto& node, std::string_view attribute, std::initializer_list<std::pair<std::string_view, T>> options) {
  if (!node.has(attribute)) return options.begin()->second;
  const auto& given = node.template get<std::string>(attribute);
  for (const auto& [name, meaning] : options) {
    if (name == given) return meaning;
  }
  fail(ErrorCode::unsupported, "attribute '{}' has the unknown value '{}'", attribute, given);
}

/// What `kernel_shape`, `strides`, `dilations`, `pads`, `auto_pad` and `ceil_mode` say.
compose::Sliding sliding_of(Node& node);

/// The same for a pool, which has to have a `kernel_shape`.
compose::Sliding pooling_of(Node& node);

}  // namespace tercel::onnx
