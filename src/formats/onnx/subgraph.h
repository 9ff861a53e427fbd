#pragma once

// What the reader tells a node about its subgraphs, in attributes of its own making.

#include <string>
#include <string_view>

#include "lowering/lowering.h"

namespace tercel::onnx {

/// How many of the node's last inputs, and of each subgraph's, are outer values that the subgraphs read.
inline constexpr std::string_view kCapturesAttribute = "tercel.captures";

/// A tensor with no elements: what stacking none of that output of a loop's body gives, going by its declaration.
inline std::string empty_stack_attribute(size_t output) { return "tercel.empty_stack." + std::to_string(output); }

inline const SourceGraph& subgraph(const SourceNode& node, std::string_view attribute) {
  return *node.get<std::shared_ptr<const SourceGraph>>(attribute);
}

/// How many inputs the node has in the file. The captured values follow them.
inline size_t own_input_count(const SourceNode& node) {
  const auto captures = static_cast<size_t>(node.get<int64_t>(kCapturesAttribute));
  require(captures <= node.inputs.size(), "attribute '{}' is reserved", kCapturesAttribute);
  return node.inputs.size() - captures;
}

/// The node's inputs from `first` on.
inline std::vector<Traced> inputs_from(const NodeLowering& node, size_t first) {
  std::vector<Traced> values;
  for (size_t index = first; index < node.input_count(); ++index) values.push_back(node.traced(index));
  return values;
}

}  // namespace tercel::onnx
