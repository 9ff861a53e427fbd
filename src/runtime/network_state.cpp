#include "runtime/network_state.h"

#include <algorithm>

#include "base/failure.h"
#include "lowering/edits.h"
#include "lowering/stage.h"

namespace tercel {
namespace {

/// Sizes to try in place of dynamic ones. Multiples of 64 suit networks that halve a picture six times.
struct Trial {
  int64_t batch;
  int64_t size;
};
constexpr Trial kFirstTrial{1, 256};
constexpr Trial kSecondTrial{2, 384};
/// Shows up a size that is only capped, as by a Slice. Many networks refuse it.
constexpr Trial kSmallTrial{1, 2};

bool is_static(const Port& port) { return port.shape && !contains(*port.shape, kDynamic); }

std::vector<TensorType> input_types(std::span<const Port> inputs, const Trial& trial) {
  std::vector<TensorType> types;
  for (const Port& port : inputs) {
    Shape shape = port.shape.value_or(Shape());
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (shape[axis] == kDynamic) shape[axis] = axis == 0 ? trial.batch : trial.size;
    }
    types.push_back({port.dtype, shape});
  }
  return types;
}

/// The graph at made-up sizes. It has no edges if the network does not take them.
Stage try_lowering(const SourceGraph& graph, std::span<const Port> inputs, const Trial& trial,
                   std::optional<Error>* malformed_node = nullptr) {
  if (!std::ranges::all_of(inputs, [](const Port& port) { return port.shape.has_value(); })) return {};
  try {
    return outline_graph(graph, input_types(inputs, trial));
  } catch (const Error& error) {
    if (is_circumstantial(error)) throw;
    if (malformed_node != nullptr && error.reason() == ErrorReason::malformed_node) *malformed_node = error;
    return {};
  }
}

const Value* value_on(const Stage& stage, EdgeId edge) {
  return edge == kNoEdge || stage.edges.empty() ? nullptr : std::get_if<Value>(&stage.edges[edge]);
}

}  // namespace

std::shared_ptr<Network::State> Network::State::detached() const {
  auto copy = std::make_shared<State>(*this);
  copy->source = std::make_shared<SourceModel>(*source);
  return copy;
}

std::optional<std::vector<TensorType>> Network::State::static_input_types() const {
  if (!std::ranges::all_of(inputs, is_static)) return std::nullopt;
  return input_types(inputs, kFirstTrial);
}

void infer_outputs(Network::State& network) {
  const SourceGraph& graph = network.source->graph;
  const auto types = network.static_input_types();
  network.malformed_node.reset();
  const Stage first =
      types ? outline_graph(graph, *types) : try_lowering(graph, network.inputs, kFirstTrial, &network.malformed_node);
  const Stage second = types ? first : try_lowering(graph, network.inputs, kSecondTrial);
  const Stage small = types ? Stage() : try_lowering(graph, network.inputs, kSmallTrial);

  std::vector<Port> outputs = network.source->outputs;
  for (size_t index = 0; index < outputs.size(); ++index) {
    const Value* a = value_on(first, graph.outputs[index]);
    const Value* b = value_on(second, graph.outputs[index]);
    if (a == nullptr || b == nullptr || a->rank() != b->rank()) continue;
    const Value* c = value_on(small, graph.outputs[index]);
    if (c == nullptr || c->rank() != a->rank()) c = b;
    Shape shape = a->shape();
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (shape[axis] != b->dim(axis) || shape[axis] != c->dim(axis)) shape[axis] = kDynamic;
    }
    outputs[index] = reshaped(std::move(outputs[index]), shape);
    outputs[index].dtype = a->dtype();
  }
  network.outputs = std::move(outputs);
}

void refuse_accidental_batch(const Network::State& network) {
  const SourceGraph& graph = network.source->graph;
  // These two differ only in sizes that the file fixes. One that is made dynamic is tried at twice the file's.
  std::vector<Port> original = network.inputs;
  std::vector<Port> resized = network.inputs;
  for (size_t index = 0; index < resized.size(); ++index) {
    const std::optional<Shape>& declared = network.source->inputs[index].shape;
    std::optional<Shape>& wanted = resized[index].shape;
    if (!declared || !wanted || declared->rank() != wanted->rank()) return;
    for (int axis = 1; axis < declared->rank(); ++axis) {
      const int64_t size = (*declared)[axis];
      if (size == kDynamic) continue;
      (*original[index].shape)[axis] = size;
      if ((*wanted)[axis] == kDynamic) (*wanted)[axis] = 2 * std::min(size, INT64_MAX / 2);
    }
  }
  const Stage before = try_lowering(graph, original, kFirstTrial);
  const Stage after = try_lowering(graph, resized, kFirstTrial);
  const auto batch = [](const Stage& stage, EdgeId edge) {
    const Value* value = value_on(stage, edge);
    return value != nullptr && value->rank() >= 2 ? value->dim(0) : 0;
  };
  const auto changed = [&](EdgeId edge) {
    return batch(before, edge) > 0 && batch(after, edge) > 0 && batch(after, edge) != batch(before, edge);
  };
  if (std::ranges::none_of(after.results, changed)) return;

  for (const SourceNode& node : graph.nodes) {
    if (node.op != "Reshape" || !changed(node.outputs[0])) continue;
    const EdgeId operand = node.inputs[0];
    if (changed(operand) || batch(before, operand) != batch(before, node.outputs[0])) continue;
    fail(ErrorCode::invalid_argument,
         "node '{}' (Reshape) has the model's own size built in, and would turn {} into the batch {}; "
         "export the model again with this size, or with dynamic ones",
         node.name, *value_on(after, operand), *value_on(after, node.outputs[0]));
  }
}

size_t find_port(std::span<const Port> ports, std::string_view name, std::string_view role) {
  const auto found = std::ranges::find(ports, name, &Port::name);
  if (found != ports.end()) return found - ports.begin();
  std::string names;
  for (const Port& port : ports) names += fmt::format("{}'{}'", names.empty() ? "" : ", ", port.name);
  fail(ErrorCode::invalid_argument, "there is no {} '{}'; the model has {}", role, name,
       ports.empty() ? "none" : names);
}

}  // namespace tercel
