#include "passes/rewrite.h"

#include <algorithm>

#include "passes/upstream.h"
#include "reference/reference.h"

namespace tercel {
namespace {

template <class AnyRule>
Graph apply_rules(Graph&& graph, std::span<const AnyRule> rules) {
  std::vector<Value> replacements(graph.size());
  const auto changed = [&](Graph::Id id) { return static_cast<bool>(replacements[id]); };
  const std::vector<bool> exact = find_exact_values(graph);
  std::vector<int> private_depths(graph.size());
  std::vector<Value> gathered;
  const auto latest = [&](std::span<const Graph::Id> ids) -> Operands {
    gathered.clear();
    for (const Graph::Id id : ids) gathered.push_back(changed(id) ? replacements[id] : graph[id]);
    return gathered;
  };

  for (Graph::Id id = 0; id < graph.size(); ++id) {
    const std::span operands = graph.operands(id);
    if (operands.empty()) continue;
    Value& replacement = replacements[id];
    if (std::ranges::any_of(operands, changed)) replacement = Value(graph[id].op(), latest(operands));
    const auto varying = std::ranges::find_if(operands, [&](Graph::Id one) { return !graph[one].is_constant(); });
    const Graph::Id first = varying != operands.end() ? *varying : operands[0];  // A `Custom` may have none.
    const bool shared =
        graph.uses(first) > 1 || (graph[first].as<Transpose>() && graph.uses(graph.operands(first)[0]) > 1);
    private_depths[id] = graph.uses(first) == 1 ? private_depths[first] + 1 : 0;
    for (const AnyRule& rule : rules) {
      const Value& value = replacement ? replacement : graph[id];
      // Rules may count on elements being there.
      if (value.is_constant() || value.operands().empty() || value.elements() == 0) break;
      Value better = rule({value, shared, exact[id], graph.uses(id) > 1, private_depths[id]});
      if (!better) continue;
      if (better.type() != value.type()) {
        fail(ErrorCode::unsupported, "node '{}': a rewrite of {} turned {} into {}, which is a fault in Tercel",
             graph[id].origin(), name_of(value.op()), value, better);
      }
      replacement = std::move(better);
    }
    if (replacement) replacement.attribute_to(graph[id].origin());
  }
  return std::ranges::any_of(graph.outputs(), changed) ? Graph(latest(graph.outputs())) : std::move(graph);
}

}  // namespace

Graph rewrite(Graph graph, std::span<const Rule> rules) { return apply_rules(std::move(graph), rules); }

Graph rewrite(Graph graph, FunctionRef<Value(const Site&)> rule) {
  return apply_rules(std::move(graph), std::span<const decltype(rule)>(&rule, 1));
}

Value with_first_operand(Op op, const Value& value, const Value& first) {
  std::vector<Value> operands(value.operands().begin(), value.operands().end());
  operands[0] = first;
  return {std::move(op), operands};
}

bool is_elementwise(const Value& value) {
  return value.as<Unary>() || value.as<Binary>() || value.as<Compare>() || value.as<Select>() || value.as<Cast>() ||
         value.as<Bitcast>() || value.as<Quantize>() || value.as<Dequantize>();
}

bool only_picks_elements(const Value& value) {
  if (const auto* op = value.as<Pool>()) {
    // A window that has nothing but padding gives the lowest number of its type.
    const auto is_never_empty = [](const Window& window) {
      return window.dilation == 1 && std::max(window.before, window.after) < window.size;
    };
    return op->kind == ReduceKind::max && is_never_empty(op->rows) && is_never_empty(op->columns);
  }
  if (value.as<Resample>())
    return std::ranges::all_of(value.operands().subspan(1), [](const Value& table) { return table.dim(1) == 1; });
  return value.as<Reshape>() || value.as<Transpose>() || value.as<Slice>();
}

bool holds_integers(const Value& value) {
  using enum BinaryKind;
  const auto keeps = [](const Value& x) {
    return x.as<Reshape>() || x.as<Transpose>() || x.as<Slice>() || x.as<Concat>() || is(x, sub) || is(x, add) ||
           is(x, min) || is(x, max);
  };
  constexpr int kMaxSteps = 16;
  const Value* source = &value;
  for (int step = 0; step < kMaxSteps && keeps(*source); ++step) source = &source->operand(0);
  if (source->as<Dequantize>()) return reference::scalar_value(source->operand(1)) == 1;
  return is(*source, UnaryKind::round) || (source->as<Cast>() && !is_float(source->operand(0).dtype()));
}

bool is_quantized(const Graph& graph) {
  return std::ranges::any_of(graph.values(), [](const Value& value) {
    return !value.is_constant() && (value.as<Quantize>() || value.as<Dequantize>() || value.as<Lookup>());
  });
}

bool is_depthwise(const Value& value) {
  const auto* op = value.as<Conv>();
  return op != nullptr && op->groups == value.dim(3) && op->groups == value.operand(0).dim(3);
}

std::optional<double> number_in(const Value& value, BinaryKind kind) {
  return is(value, kind) ? reference::scalar_value(value.operand(1)) : std::nullopt;
}

}  // namespace tercel
