#include "lowering/lowering.h"

#include "base/elements.h"
#include "lowering/budget.h"
#include "reference/reference.h"

namespace tercel {
namespace {

// Shape arithmetic is computed as it is lowered. Anything larger stays lazy until a device packs it.
constexpr int64_t kMaxFoldedElements = 16;

/// The type that the node's f32 results have in the model.
DType nominal_float_type(const NodeLowering& node) {
  for (size_t index = 0; index < node.input_count(); ++index) {
    for (const Value& value : items(node.traced(index))) {
      if (is_float(value.dtype())) return is_half(value.dtype()) ? value.dtype() : DType::f32;
    }
  }
  return DType::f32;
}

bool is_worth_folding(const Value& value) {
  return value.is_constant() && value.elements() <= kMaxFoldedElements && !value.as<Literal>() &&
         !is_half(value.dtype());
}

/// Lists give sizes and axes, and the longest has the sizes of a split's parts.
Value as_list(Value value, size_t index) {
  constexpr int64_t kMaxEntries = 1'000'000;
  require(value.elements() <= kMaxEntries, "input {} should be a short list, but is {}", index, value);
  return value;
}

template <class T>
T single(const std::vector<T>& values, size_t index) {
  require(values.size() == 1, "input {} should have one element, but has {}", index, values.size());
  return values[0];
}

}  // namespace

Value widened(const Value& value) {
  if (!is_half(value.dtype())) return value;
  const auto* narrowing = value.as<Cast>();
  return narrowing && narrowing->nominal ? value.operand(0) : cast(value, DType::f32);
}

Value narrowed(const Value& value, DType dtype) {
  return is_half(dtype) && value.dtype() == DType::f32 ? Value(Cast{dtype, /*nominal=*/true}, {value})
                                                       : cast(value, dtype);
}

const Traced& NodeLowering::traced(size_t index) const {
  static const Traced absent;
  return index < input_count() && node_.inputs[index] != kNoEdge ? edges_[node_.inputs[index]] : absent;
}

const Value& NodeLowering::exact_input(size_t index) const {
  const Value* value = std::get_if<Value>(&traced(index));
  require_well_formed(value != nullptr, "input {} is {}", index,
                      has_input(index) ? "a sequence, not a tensor" : "missing");
  return *value;
}

const std::vector<Value>& NodeLowering::sequence(size_t index) const {
  const auto* values = std::get_if<std::vector<Value>>(&traced(index));
  require_well_formed(values != nullptr, "input {} is {}", index,
                      has_input(index) ? "a tensor, not a sequence" : "missing");
  return *values;
}

Value NodeLowering::input(size_t index) const { return widened(exact_input(index)); }

std::vector<Value> NodeLowering::inputs() const {
  std::vector<Value> values;
  values.reserve(input_count());
  for (size_t index = 0; index < input_count(); ++index) values.push_back(input(index));
  return values;
}

Tensor NodeLowering::elements_of(const Value& value) const {
  return value.is_constant() ? reference::evaluate(value) : elements_.elements_of(value);
}

std::vector<int64_t> NodeLowering::integers(size_t index) const {
  return to_vector<int64_t>(elements_of(as_list(exact_input(index), index)));
}

std::vector<double> NodeLowering::numbers(size_t index) const {
  return to_vector<double>(elements_of(as_list(exact_input(index), index)));
}

int64_t NodeLowering::integer(size_t index) const { return single(integers(index), index); }

double NodeLowering::number(size_t index) const { return single(numbers(index), index); }

std::vector<Traced> NodeLowering::call(const SourceGraph& graph, std::span<const Traced> arguments) const {
  require(arguments.size() == graph.inputs.size(), "a subgraph takes {} inputs, but is given {}", graph.inputs.size(),
          arguments.size());
  std::vector<Traced> edges = graph.constants;
  for (size_t index = 0; index < arguments.size(); ++index) edges[graph.inputs[index]] = arguments[index];
  for (const SourceNode& node : graph.nodes) lower_node(node, edges, elements_);
  std::vector<Traced> results;
  results.reserve(graph.outputs.size());
  for (const EdgeId edge : graph.outputs) results.push_back(edges[edge]);
  return results;
}

void lower_node(const SourceNode& node, std::span<Traced> edges, ElementSource& elements) {
  if (!node.meaning->lower) throw DependsOnData();
  const auto lower = [&] {
    NodeLowering lowering(node, edges, elements);
    const Lowered lowered = node.meaning->lower(lowering);
    const DType nominal = lowered.exact ? DType::f32 : nominal_float_type(lowering);
    const auto settle = [&](Value value) {
      require(static_cast<bool>(value), "an output is missing");
      if (is_worth_folding(value)) value = reference::fold(value);
      if (value.dtype() == DType::f32 && is_half(nominal)) value = narrowed(value, nominal);
      value.attribute_to(node.name);
      return value;
    };
    for (size_t index = 0; index < node.outputs.size(); ++index) {
      if (!lowering.wants_output(index)) continue;
      require_well_formed(index < lowered.outputs.size(), "the operator has no output {}", index);
      edges[node.outputs[index]] = map_items(lowered.outputs[index], settle);
      LoweringBudget::charge(std::ssize(items(lowered.outputs[index])));
    }
  };
  with_context(lower, "node '{}' ({})", node.name, node.op);
}

}  // namespace tercel
