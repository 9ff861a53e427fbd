#pragma once

#include <unordered_set>

#include "formats/onnx/document.h"

namespace tercel::quantize {

using onnx::Document;
using onnx::Names;
using onnx::NodeProto;
using onnx::Shapes;

/// Whether the node is one of these standard operators.
inline bool is_one_of(const NodeProto& node, std::initializer_list<std::string_view> ops) {
  return node.domain.empty() && std::ranges::find(ops, node.op) != ops.end();
}

/// Which nodes write and read each tensor of a graph, which must outlive it.
class GraphIndex {
 public:
  explicit GraphIndex(const onnx::GraphProto& graph);

  std::span<const NodeProto> nodes() const { return nodes_; }

  /// Null for an input or an initializer.
  const NodeProto* writer(std::string_view name) const;
  std::span<const NodeProto* const> readers(std::string_view name) const;

  /// Whether it follows from the initializers alone.
  bool is_constant(std::string_view name) const { return constants_.contains(name); }

  /// Whether it is sure to be no sequence or optional, which a model cannot have as an output.
  bool is_tensor(std::string_view name) const { return !collections_.contains(name); }

  /// Whether it is an output of the graph, or is read by a subgraph, and so has to stay as it is.
  bool is_exposed(std::string_view name) const { return exposed_.contains(name); }

 private:
  std::span<const NodeProto> nodes_;
  std::unordered_map<std::string_view, const NodeProto*> writers_;
  std::unordered_map<std::string_view, std::vector<const NodeProto*>> readers_;
  std::unordered_set<std::string_view> constants_;
  std::unordered_set<std::string_view> collections_;
  std::unordered_set<std::string_view> exposed_;
};

}  // namespace tercel::quantize
