#include "formats/onnx/order.h"

#include <unordered_map>

#include "formats/order.h"

namespace tercel::onnx {
namespace {

/// For each name, the index of the node that writes it.
using Writers = std::unordered_map<std::string_view, int>;
constexpr int kNoWriter = -1;

Writers find_writers(const GraphProto& graph) {
  Writers writers(graph.nodes.size() + graph.initializers.size());
  for (const ValueInfoProto& input : graph.inputs) {
    require(writers.emplace(input.name, kNoWriter).second, "two inputs are named '{}'", input.name);
  }
  for (const TensorProto& tensor : graph.initializers) writers.emplace(tensor.name, kNoWriter);
  for (const SparseTensorProto& tensor : graph.sparse_initializers) writers.emplace(tensor.values.name, kNoWriter);
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    for (const std::string_view name : graph.nodes[index].outputs) {
      require(name.empty() || writers.emplace(name, index).second, "two values are named '{}'", name);
    }
  }
  writers.emplace("", kNoWriter);
  return writers;
}

/// For each node, the nodes that it reads from. Names that the graph does not define go to `outer_names`.
std::vector<std::vector<int>> find_sources(GraphProto& graph) {
  Writers writers = find_writers(graph);
  const auto writer_of = [&](std::string_view name) {
    const auto [entry, is_new] = writers.try_emplace(name, kNoWriter);
    if (is_new) graph.outer_names.push_back(name);
    return entry->second;
  };
  std::vector<std::vector<int>> sources;
  for (const NodeProto& node : graph.nodes) {
    std::vector<int>& of_node = sources.emplace_back();
    const auto read = [&](const Names& names) {
      for (const std::string_view name : names) {
        if (const int writer = writer_of(name); writer != kNoWriter) of_node.push_back(writer);
      }
    };
    read(node.inputs);
    for (const AttributeProto& attribute : node.attributes) {
      if (const GraphProto* subgraph = attribute.graph()) read(subgraph->outer_names);
    }
  }
  for (const ValueInfoProto& output : graph.outputs) writer_of(output.name);
  return sources;
}

}  // namespace

void order_nodes(GraphProto& graph) {
  const auto name_of = [&](int node) { return std::string_view(graph.nodes[node].name); };
  std::vector<NodeProto> ordered;
  ordered.reserve(graph.nodes.size());
  for (const int node : topological_order(find_sources(graph), name_of)) {
    ordered.push_back(std::move(graph.nodes[node]));
  }
  graph.nodes = std::move(ordered);
}

}  // namespace tercel::onnx
