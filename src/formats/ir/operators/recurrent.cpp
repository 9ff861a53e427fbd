// LSTM, GRU and plain recurrent layers, and their single steps.

#include <algorithm>

#include "formats/ir/operators/families.h"
#include "formats/ir/text.h"
#include "lowering/compose/layout.h"
#include "lowering/compose/recurrence.h"

namespace tercel::ir {
namespace {

using namespace compose;

Activation activation_named(std::string_view name) {
  if (name == "sigmoid") return {ActivationKind::sigmoid};
  if (name == "tanh") return {ActivationKind::tanh};
  if (name == "relu") return {ActivationKind::leaky_relu, 0};
  fail(ErrorCode::unsupported, "activation '{}' is not supported", name);
}

Recur cell_of(CellKind kind, Data data) {
  Recur cell{data.flag("linear_before_reset") && kind == CellKind::gru ? CellKind::gru_late_reset : kind};
  if (const double clip = data.number("clip", 0); clip > 0) cell.clip = clip;
  const std::string list = data.word("activations", "");
  const std::vector<std::string_view> names = split_list(list);
  const std::array roles{&cell.gate, &cell.candidate, &cell.output};
  const size_t first = kind == CellKind::plain ? 1 : 0;
  for (size_t index = 0; index < names.size() && first + index < roles.size(); ++index) {
    *roles[first + index] = activation_named(names[index]);
  }
  return cell;
}

/// OpenVINO's LSTM has its gates in the order forget, input, candidate, output.
Value in_gate_order(const Recur& cell, const Value& x) {
  if (cell.cell != CellKind::lstm) return x;
  const Value gates = reshape_by_pattern(x, {4, -1}, false);
  return reshape(gather(gates, integers(std::array<int64_t, 4>{1, 3, 0, 2}), 0), x.shape());
}

RecurrentLayer layer_of(const Recur& cell, const Value& input_weights, const Value& state_weights, const Value& bias) {
  RecurrentLayer layer{.op = cell,
                       .input_weights = in_gate_order(cell, input_weights),
                       .state_weights = in_gate_order(cell, state_weights),
                       .bias = in_gate_order(cell, bias)};
  if (cell.cell == CellKind::gru_late_reset) {
    const std::vector<Value> parts = split(bias, 0, std::array{state_weights.dim(0), state_weights.dim(1)});
    layer.bias = parts[0];
    layer.extra = parts[1];
  }
  return layer;
}

/// The inputs that follow the data, side by side.
Value initial_state(const NodeLowering& node, const Recur& cell) {
  return cell.states() == 1 ? node.input(1) : concat({node.input(1), node.input(2)}, -1);
}

std::vector<Value> separate_states(const Value& state, const Recur& cell) {
  return split(state, -1, std::vector(cell.states(), state.dim(-1) / cell.states()));
}

bool all_are(const NodeLowering& node, size_t input, double wanted) {
  return node.input(input).is_constant() &&
         std::ranges::all_of(node.numbers(input), [&](double value) { return value == wanted; });
}

template <CellKind kKind>
Lowered single_step(NodeLowering& node, Data data) {
  const Recur cell = cell_of(kKind, data);
  const size_t weights = 1 + cell.states();
  if (data.word("weights_format", "fico") != "fico" || data.flag("input_forget") ||
      (node.has_input(weights + 3) && !all_are(node, weights + 3, 0))) {
    fail(ErrorCode::unsupported, "peepholes, coupled gates and other orders of the gates are not supported");
  }
  RecurrentLayer layer = layer_of(cell, node.input(weights), node.input(weights + 1), node.input(weights + 2));
  layer.initial = initial_state(node, cell);
  return separate_states(recur(unsqueeze(node.input(0), {0}), layer).last, cell);
}

template <CellKind kKind>
Lowered sequence(NodeLowering& node, Data data) {
  const Recur cell = cell_of(kKind, data);
  const Value x = swap_axes(node.input(0), 0, 1);
  const size_t lengths_input = 1 + cell.states();
  const Value lengths = all_are(node, lengths_input, x.dim(0)) ? Value() : node.input(lengths_input);
  const auto directions = data.choice<std::vector<bool>>(
      "direction", {{"forward", {false}}, {"reverse", {true}}, {"bidirectional", {false, true}}});

  std::vector<Value> outputs;
  std::vector<Value> states;
  for (const bool backwards : directions) {
    const auto share = [&](const Value& all, int axis) { return squeeze(slice(all, axis, outputs.size(), 1), {axis}); };
    const auto weights = [&](size_t index) { return share(node.input(lengths_input + 1 + index), 0); };
    RecurrentLayer layer = layer_of(cell, weights(0), weights(1), weights(2));
    layer.backwards = backwards;
    layer.initial = share(initial_state(node, cell), 1);
    const Recurrence result = recur(x, layer, lengths);
    outputs.push_back(unsqueeze(swap_axes(result.outputs, 0, 1), {1}));
    states.push_back(unsqueeze(result.last, {1}));
  }
  std::vector<Value> results = separate_states(concat(states, 1), cell);
  results.insert(results.begin(), concat(outputs, 1));
  return results;
}

}  // namespace

void add_recurrent(OperatorTable& table) {
  table.add("GRUCell", single_step<CellKind::gru>);
  table.add("GRUSequence", sequence<CellKind::gru>);
  table.add("LSTMCell", single_step<CellKind::lstm>);
  table.add("LSTMSequence", sequence<CellKind::lstm>);
  table.add("RNNCell", single_step<CellKind::plain>);
  table.add("RNNSequence", sequence<CellKind::plain>);
}

}  // namespace tercel::ir
