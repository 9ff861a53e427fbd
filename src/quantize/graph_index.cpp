#include "quantize/graph_index.h"

namespace tercel::quantize {
namespace {

bool gives_tensors(const NodeProto& node, const GraphIndex& earlier) {
  if (is_one_of(node, {"Identity"})) return earlier.is_tensor(node.inputs.at(0));
  const auto declares_tensors = [](const onnx::AttributeProto& attribute) {
    const auto is_tensor = [](const onnx::ValueInfoProto& output) { return output.is_tensor && output.data_type != 0; };
    return attribute.graph() == nullptr || std::ranges::all_of(attribute.graph()->outputs, is_tensor);
  };
  return std::ranges::all_of(node.attributes, declares_tensors) &&
         !is_one_of(node, {"Optional", "OptionalGetElement", "SequenceConstruct", "SequenceEmpty", "SequenceErase",
                           "SequenceInsert", "SequenceMap", "SplitToSequence"});
}

}  // namespace

GraphIndex::GraphIndex(const onnx::GraphProto& graph) : nodes_(graph.nodes) {
  for (const onnx::TensorProto& tensor : graph.initializers) constants_.insert(tensor.name);
  for (const onnx::SparseTensorProto& tensor : graph.sparse_initializers) constants_.insert(tensor.values.name);
  for (const onnx::ValueInfoProto& output : graph.outputs) exposed_.insert(output.name);
  for (const NodeProto& node : nodes_) {
    const Names read = onnx::names_read_by(node);
    for (const std::string_view name : read) readers_[name].push_back(&node);
    for (const onnx::AttributeProto& attribute : node.attributes) {
      if (const onnx::GraphProto* inner = attribute.graph())
        exposed_.insert(inner->outer_names.begin(), inner->outer_names.end());
    }
    const bool is_fixed = node.domain.empty() && !node.op.starts_with("Random") &&
                          std::ranges::all_of(read, [&](std::string_view name) { return is_constant(name); });
    for (const std::string_view name : node.outputs) {
      if (name.empty()) continue;
      writers_[name] = &node;
      if (is_fixed) constants_.insert(name);
      if (!gives_tensors(node, *this)) collections_.insert(name);
    }
  }
}

const NodeProto* GraphIndex::writer(std::string_view name) const {
  const auto found = writers_.find(name);
  return found != writers_.end() ? found->second : nullptr;
}

std::span<const NodeProto* const> GraphIndex::readers(std::string_view name) const {
  const auto found = readers_.find(name);
  return found != readers_.end() ? found->second : std::span<const NodeProto* const>();
}

}  // namespace tercel::quantize
