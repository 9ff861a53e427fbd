#include "lowering/source.h"

#include <algorithm>

#include "base/elements.h"
#include "base/failure.h"
#include "lowering/budget.h"
#include "lowering/lowering.h"

namespace tercel {
namespace {

/// Keeps the nodes that an output needs, and forgets the edges that nothing reads.
void drop_unused(SourceGraph& graph) {
  std::vector<bool> needed(graph.constants.size());
  for (const EdgeId edge : graph.outputs) needed[edge] = true;
  std::vector<SourceNode> kept;
  std::ranges::reverse(graph.nodes);
  for (SourceNode& node : graph.nodes) {
    if (std::ranges::none_of(node.outputs, [&](EdgeId edge) { return edge != kNoEdge && needed[edge]; })) continue;
    for (const EdgeId edge : node.inputs) {
      if (edge != kNoEdge) needed[edge] = true;
    }
    kept.push_back(std::move(node));
  }
  graph.nodes.assign(std::make_move_iterator(kept.rbegin()), std::make_move_iterator(kept.rend()));
  for (const EdgeId edge : graph.inputs) needed[edge] = true;
  for (size_t edge = 0; edge < needed.size(); ++edge) {
    if (!needed[edge]) graph.constants[edge] = {};
  }
}

void fold_weights(SourceGraph& graph, bool may_not_run) {
  std::vector<bool> fixed(graph.constants.size());
  for (size_t edge = 0; edge < fixed.size(); ++edge) fixed[edge] = graph.constants[edge].index() != 0;
  for (const EdgeId edge : graph.inputs) fixed[edge] = false;

  const LoweringBudget budget;
  NoElements no_elements;
  std::erase_if(graph.nodes, [&](const SourceNode& node) {
    if (!std::ranges::all_of(node.inputs, [&](EdgeId edge) { return edge == kNoEdge || fixed[edge]; })) return false;
    try {
      lower_node(node, graph.constants, no_elements);
    } catch (const DependsOnData&) {
      return false;
    } catch (const Error& error) {
      if (may_not_run && !is_circumstantial(error)) return false;
      throw;
    }
    for (const EdgeId edge : node.outputs) {
      if (edge != kNoEdge) fixed[edge] = true;
    }
    return true;
  });
}

template <class T>
std::optional<T> optional_element(const HostCall& call, size_t index) {
  if (!call.has_input(index)) return std::nullopt;
  const Tensor& tensor = call.tensor(index);
  require(tensor.elements() == 1, "input {} should have one element, but is {}", index, type_of(tensor));
  return to_vector<T>(tensor)[0];
}

}  // namespace

const Tensor& HostCall::tensor(size_t index) const {
  require_well_formed(has_input(index), "input {} is missing", index);
  const Tensor* tensor = std::get_if<Tensor>(&inputs[index]);
  require_well_formed(tensor != nullptr, "input {} is a sequence, not a tensor", index);
  return *tensor;
}

std::optional<int64_t> HostCall::optional_integer(size_t index) const {
  return optional_element<int64_t>(*this, index);
}

std::optional<float> HostCall::optional_float(size_t index) const { return optional_element<float>(*this, index); }

int64_t only_integer(const Tensor& tensor, std::string_view what) {
  require(tensor.elements() == 1, "{} should have one element, but is {}", what, type_of(tensor));
  return to_vector<int64_t>(tensor)[0];
}

void finish(SourceGraph& graph, bool may_not_run) {
  require(std::ranges::count(graph.inputs, kNoEdge) + std::ranges::count(graph.outputs, kNoEdge) == 0,
          "an input or output of a graph has no value");
  drop_unused(graph);
  fold_weights(graph, may_not_run);
  drop_unused(graph);

  const int count = static_cast<int>(graph.nodes.size());
  graph.last_reader.assign(graph.constants.size(), -1);
  for (int index = 0; index < count; ++index) {
    for (const EdgeId edge : graph.nodes[index].inputs) {
      if (edge != kNoEdge) graph.last_reader[edge] = index;
    }
  }
  for (const EdgeId edge : graph.outputs) graph.last_reader[edge] = count;
}

}  // namespace tercel
