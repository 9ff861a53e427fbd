#include "passes/rewrite.h"

#include <algorithm>

#include "reference/reference.h"

namespace tercel {

Graph rewrite(Graph graph, std::span<const Rule> rules) {
  std::vector<Value> rewritten(graph.values().begin(), graph.values().end());
  const auto changed = [&](Graph::Id id) { return rewritten[id] != graph[id]; };
  const auto gather_rewritten = [&](std::span<const Graph::Id> ids) {
    std::vector<Value> values;
    values.reserve(ids.size());
    for (const Graph::Id id : ids) values.push_back(rewritten[id]);
    return values;
  };

  for (Graph::Id id = 0; id < graph.size(); ++id) {
    const std::span operands = graph.operands(id);
    if (operands.empty()) continue;
    Value& value = rewritten[id];
    if (std::ranges::any_of(operands, changed)) value = Value(value.op(), gather_rewritten(operands));
    const auto first = std::ranges::find_if(operands, [&](Graph::Id operand) { return !graph[operand].is_constant(); });
    for (const Rule rule : rules) {
      // Rules may count on elements being there.
      if (value.is_constant() || value.operands().empty() || value.elements() == 0) break;
      Value replacement = rule({value, graph.uses(*first) > 1});
      if (replacement && replacement.type() == value.type()) value = std::move(replacement);
    }
    value.attribute_to(graph[id].origin());
  }
  return std::ranges::any_of(graph.outputs(), changed) ? Graph(gather_rewritten(graph.outputs())) : std::move(graph);
}

bool is_elementwise(const Value& value) {
  return value.as<Unary>() || value.as<Binary>() || value.as<Compare>() || value.as<Select>() || value.as<Cast>() ||
         value.as<Bitcast>();
}

std::optional<double> number_in(const Value& value, BinaryKind kind) {
  return is(value, kind) ? reference::scalar_value(value.operand(1)) : std::nullopt;
}

}  // namespace tercel
