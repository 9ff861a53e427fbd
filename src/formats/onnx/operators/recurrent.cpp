// RNN, GRU and LSTM.

#include <algorithm>
#include <array>

#include "formats/onnx/operators/arguments.h"
#include "formats/onnx/operators/families.h"
#include "lowering/compose/layout.h"
#include "lowering/compose/recurrence.h"
#include "support/text.h"

namespace tercel::onnx {
namespace {

using namespace compose;

enum InputIndex { kX, kInputWeights, kStateWeights, kBias, kLengths, kInitialHidden, kInitialCell, kPeepholes };

struct NamedActivation {
  std::string_view name;
  Activation defaults;
  int parameters = 0;  ///< How many of alpha and beta a node may give.
};

constexpr std::array<NamedActivation, 11> kActivations{{
    {"affine", {ActivationKind::affine, 1, 0}, 2},
    {"elu", {ActivationKind::elu, 1}, 1},
    {"hardsigmoid", {ActivationKind::hard_sigmoid, 0.2F, 0.5}, 2},
    {"leakyrelu", {ActivationKind::leaky_relu, 0.01F}, 1},
    {"relu", {ActivationKind::leaky_relu, 0}},
    {"scaledtanh", {ActivationKind::tanh}, 2},
    {"sigmoid", {ActivationKind::sigmoid}},
    {"softplus", {ActivationKind::softplus}},
    {"softsign", {ActivationKind::softsign}},
    {"tanh", {ActivationKind::tanh}},
    {"thresholdedrelu", {ActivationKind::thresholded_relu, 1}, 1},
}};

/// The lists of alphas and betas have entries only for the activations that take them.
std::vector<Activation> activations_of(Node& node) {
  const auto alphas = node.get<std::vector<double>>("activation_alpha", {});
  const auto betas = node.get<std::vector<double>>("activation_beta", {});
  auto alpha = alphas.begin();
  auto beta = betas.begin();
  std::vector<Activation> activations;
  for (const std::string& name : node.get<std::vector<std::string>>("activations", {})) {
    const auto* known = std::ranges::find_if(
        kActivations, [&](const NamedActivation& candidate) { return candidate.name == lowercase(name); });
    if (known == kActivations.end()) fail(ErrorCode::unsupported, "the activation '{}' is unknown", name);
    Activation& activation = activations.emplace_back(known->defaults);
    if (known->parameters >= 1 && alpha != alphas.end()) activation.alpha = *alpha++;
    if (known->parameters >= 2 && beta != betas.end()) activation.beta = *beta++;
  }
  return activations;
}

Recur recur_of(Node& node, CellKind cell, int direction) {
  Recur op{cell};
  op.clip = node.get<double>("clip", op.clip);
  const std::vector<Activation> given = activations_of(node);
  if (given.empty()) return op;
  std::vector<Activation*> slots{&op.candidate};
  if (op.gates() > 1) slots.insert(slots.begin(), &op.gate);
  if (op.states() > 1) slots.push_back(&op.output);
  require(given.size() >= (direction + 1) * slots.size(), "{} activations are too few", given.size());
  for (size_t i = 0; i < slots.size(); ++i) *slots[i] = given[direction * slots.size() + i];
  return op;
}

/// With `layout` 1, the batch is the first axis of the input and of the states.
Value batch_second(Node& node, const Value& x) { return flag(node, "layout") ? swap_axes(x, 0, 1) : x; }

RecurrentLayer layer_of(Node& node, CellKind cell, int direction, int directions) {
  const auto own = [&](size_t index) {
    const bool is_state = index == kInitialHidden || index == kInitialCell;
    const Value all = is_state ? batch_second(node, node.input(index)) : node.input(index);
    require(all.dim(0) == directions, "input {}, {}, is not for {} directions", index, all, directions);
    return squeeze(slice(all, 0, direction, 1), {0});
  };
  RecurrentLayer layer{
      .op = recur_of(node, cell, direction), .input_weights = own(kInputWeights), .state_weights = own(kStateWeights)};
  const int64_t hidden = table_size(layer.state_weights.dim(-1));
  require(node.get<int64_t>("hidden_size", hidden) == hidden, "hidden_size does not suit {}", layer.state_weights);

  if (node.has_input(kBias)) {
    const int64_t width = layer.op.gates() * hidden;
    const std::vector<Value> biases = split(own(kBias), 0, std::array{width, width});
    Value on_state = biases[1];
    if (cell == CellKind::gru_late_reset) {
      layer.extra = slice(on_state, 0, 2 * hidden, hidden);
      on_state = pad_or_crop(slice(on_state, 0, 0, 2 * hidden), {0}, {hidden});
    }
    layer.bias = biases[0] + on_state;
  }
  if (node.has_input(kPeepholes)) layer.extra = own(kPeepholes);

  const Value x = batch_second(node, node.input(kX));
  std::vector<Value> states;
  for (int index = kInitialHidden; index < kInitialHidden + layer.op.states(); ++index) {
    states.push_back(node.has_input(index) ? own(index) : full({x.dim(1), hidden}, 0, x.dtype()));
  }
  layer.initial = concat(states, 1);
  return layer;
}

Lowered lower_recurrent(Node& node, CellKind cell) {
  enum class Way { forward, reverse, both };
  const auto way = choice<Way>(node, "direction",
                               {{"forward", Way::forward}, {"reverse", Way::reverse}, {"bidirectional", Way::both}});
  const int directions = way == Way::both ? 2 : 1;
  const Value x = batch_second(node, node.input(kX));
  std::vector<Value> outputs;
  std::vector<Value> last_states;
  for (int direction = 0; direction < directions; ++direction) {
    RecurrentLayer layer = layer_of(node, cell, direction, directions);
    layer.backwards = way == Way::reverse || direction == 1;
    const Recurrence result = recur(x, layer, optional_input(node, kLengths));
    outputs.push_back(unsqueeze(result.outputs, {1}));
    last_states.push_back(unsqueeze(result.last, {0}));
  }
  const Value y = concat(outputs, 1);
  const Value last = batch_second(node, concat(last_states, 0));
  const int64_t hidden = y.dim(-1);
  std::vector results{flag(node, "layout") ? move_axis(y, 2, 0) : y};
  for (int state = 0; state < Recur{cell}.states(); ++state) results.push_back(slice(last, 2, state * hidden, hidden));
  return results;
}

}  // namespace

void add_recurrent(OperatorTable& table) {
  table.add("GRU", [](Node& node) {
    return lower_recurrent(node, flag(node, "linear_before_reset") ? CellKind::gru_late_reset : CellKind::gru);
  });
  table.add("LSTM", [](Node& node) {
    return lower_recurrent(node, flag(node, "input_forget") ? CellKind::lstm_coupled : CellKind::lstm);
  });
  table.add("RNN", [](Node& node) { return lower_recurrent(node, CellKind::plain); });
}

}  // namespace tercel::onnx
