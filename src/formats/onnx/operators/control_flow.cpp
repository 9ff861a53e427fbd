// Operators with subgraphs. Loops run on the host, one run of the body for each turn, and are never unrolled.

#include <algorithm>

#include "base/elements.h"
#include "base/failure.h"
#include "base/memory_budget.h"
#include "formats/onnx/operators/arguments.h"
#include "formats/onnx/operators/families.h"
#include "formats/onnx/subgraph.h"
#include "lowering/compose/layout.h"
#include "reference/reference.h"

namespace tercel::onnx {
namespace {

using namespace compose;

const Tensor& as_tensor(const Datum& datum, std::string_view what) {
  const Tensor* tensor = std::get_if<Tensor>(&datum);
  require(tensor != nullptr, "{} is not a tensor", what);
  return *tensor;
}

void append(std::vector<Datum>& list, std::span<const Datum> more) {
  list.insert(list.end(), more.begin(), more.end());
}

std::span<const Datum> captures(const HostCall& call) { return call.inputs.subspan(own_input_count(call.node)); }

/// Checks a subgraph's ports before anything relies on their numbers.
void require_ports(const SourceNode& node, const SourceGraph& graph, size_t inputs, size_t outputs) {
  const size_t captured = node.inputs.size() - own_input_count(node);
  require(graph.inputs.size() == inputs + captured, "a subgraph should have {} inputs, but has {}", inputs,
          graph.inputs.size() - captured);
  require(graph.outputs.size() >= outputs, "a subgraph should have {} outputs, but has {}", outputs,
          graph.outputs.size());
}

// If

const SourceGraph& branch(const SourceNode& node, const Tensor& condition) {
  const SourceGraph& graph = subgraph(node, is_true(condition) ? "then_branch" : "else_branch");
  require_ports(node, graph, 0, node.outputs.size());
  return graph;
}

Lowered lower_if(Node& node) {
  const SourceGraph& graph = branch(node.source(), node.elements_of(node.exact_input(0)));
  return Lowered::exactly(node.call(graph, inputs_from(node, own_input_count(node.source()))));
}

std::vector<Datum> execute_if(const HostCall& call) {
  const std::span outer = captures(call);
  return call.run(branch(call.node, call.tensor(0)), {outer.begin(), outer.end()});
}

// What loops share

/// Tensors of one type, joined along a new first axis.
Tensor stack(const std::vector<Tensor>& parts) {
  const TensorType type = type_of(parts[0]);
  Tensor result(type.dtype, joined({std::ssize(parts)}, type.shape));
  std::byte* next = result.data();
  for (const Tensor& part : parts) {
    require(type_of(part) == type, "an output changes from {} to {} between turns", type, type_of(part));
    next = std::copy_n(part.data(), part.byte_size(), next);
  }
  return result;
}

/// Entry `index` along the first axis, sharing its elements.
Tensor entry(const Tensor& x, int64_t index) {
  const TensorType type{x.dtype(), subrange(x.shape(), 1, x.shape().rank())};
  const size_t size = type.byte_size();
  return {type.dtype, type.shape, Buffer::borrow(x.data() + index * size, size, x.buffer().owner())};
}

Tensor with_axis_moved(const Tensor& x, int64_t from, int64_t to) {
  return reference::evaluate(move_axis(weight(x), from, to));
}

/// Runs a loop's body turn by turn. Its first outputs are the state for the next turn, and the others are stacked.
class Turns {
 public:
  Turns(const HostCall& call, const SourceGraph& body, std::vector<Datum> state)
      : call_(call), body_(body), state_(std::move(state)), stacks_(body.outputs.size() - state_.size()) {}

  const std::vector<Datum>& state() const { return state_; }

  /// The body takes the inputs `before`, then the state, then the inputs `after`.
  void run(std::vector<Datum> before, std::span<const Datum> after) {
    append(before, state_);
    append(before, after);
    append(before, captures(call_));
    std::vector<Datum> outputs = call_.run(body_, std::move(before));
    for (size_t index = 0; index < stacks_.size(); ++index) {
      stacks_[index].push_back(as_tensor(outputs[state_.size() + index], "an output to stack"));
    }
    // A body that passes on the same tensor allocates nothing, while the lists grow and double.
    if (!stacks_.empty()) require_room(std::ssize(stacks_) * std::ssize(stacks_[0]), 2 * sizeof(Tensor));
    outputs.resize(state_.size());
    state_ = std::move(outputs);
  }

  /// Each stacked output's tensors, one for each turn.
  std::vector<std::vector<Tensor>>& stacks() { return stacks_; }

  /// The stacked outputs, given the types that the inputs around the state have in a turn.
  std::vector<Tensor> stacked(std::span<const TensorType> before, std::span<const TensorType> after) const {
    if (!stacks_.empty() && stacks_[0].empty()) return empty_stacks(before, after);
    std::vector<Tensor> results;
    std::ranges::transform(stacks_, std::back_inserter(results), stack);
    return results;
  }

 private:
  /// With no turn to show the outputs' types, they come from lowering the body, or else from its declarations.
  std::vector<Tensor> empty_stacks(std::span<const TensorType> before, std::span<const TensorType> after) const {
    const std::vector<Traced> lowered = try_lowering(before, after);
    std::vector<Tensor> results;
    for (size_t output = state_.size(); output < body_.outputs.size(); ++output) {
      const Value* value = lowered.empty() ? nullptr : std::get_if<Value>(&lowered[output]);
      results.push_back(value ? Tensor(value->dtype(), joined({0}, value->shape()))
                              : reference::evaluate(call_.node.get<Value>(empty_stack_attribute(output))));
    }
    return results;
  }

  std::vector<Traced> try_lowering(std::span<const TensorType> before, std::span<const TensorType> after) const {
    std::vector<Traced> arguments;
    for (const TensorType& type : before) arguments.emplace_back(input(std::ssize(arguments), type));
    for (const Datum& datum : state_) arguments.push_back(map_items(datum, weight));
    for (const TensorType& type : after) arguments.emplace_back(input(std::ssize(arguments), type));
    for (const Datum& datum : captures(call_)) arguments.push_back(map_items(datum, weight));
    try {
      NoElements no_elements;
      return NodeLowering(call_.node, {}, no_elements).call(body_, arguments);
    } catch (const DependsOnData&) {
      return {};
    } catch (const Error& error) {  // The body need not make sense for inputs that it is never run on.
      if (is_circumstantial(error)) throw;
      return {};
    }
  }

  const HostCall& call_;
  const SourceGraph& body_;
  std::vector<Datum> state_;
  std::vector<std::vector<Tensor>> stacks_;
};

// Loop

std::vector<Datum> execute_loop(const HostCall& call) {
  const SourceGraph& body = subgraph(call.node, "body");
  const size_t own = own_input_count(call.node);
  require(own >= 2, "expected a count and a condition, though they may be left empty");
  require_ports(call.node, body, own, own - 1);
  const int64_t limit = call.has_input(0) ? only_integer(call.tensor(0), "the count") : INT64_MAX;

  // The condition is carried like the rest of the state.
  std::vector<Datum> state(call.inputs.begin() + 1, call.inputs.begin() + own);
  if (!call.has_input(1)) state[0] = to_tensor<bool>({true}, {});
  Turns turns(call, body, std::move(state));
  const auto goes_on = [&] { return is_true(as_tensor(turns.state()[0], "the condition")); };
  for (int64_t turn = 0; turn < limit && goes_on(); ++turn) turns.run({to_tensor<int64_t>({turn}, {})}, {});

  std::vector<Datum> outputs(turns.state().begin() + 1, turns.state().end());
  const TensorType counter{DType::i64, {}};
  for (const Tensor& stacked : turns.stacked({&counter, 1}, {})) outputs.emplace_back(stacked);
  return outputs;
}

// Scan

/// One entry of a list attribute that is all zeros by default.
int64_t setting(const SourceNode& node, std::string_view attribute, size_t index) {
  if (!node.has(attribute)) return 0;
  const auto& list = node.get<std::vector<int64_t>>(attribute);
  require(index < list.size(), "attribute '{}' has too few entries", attribute);
  return list[index];
}

/// `inputs` are the initial state, then the tensors to scan.
std::vector<Datum> scan(const HostCall& call, std::span<const Datum> inputs, std::string_view directions) {
  const SourceNode& node = call.node;
  const SourceGraph& body = subgraph(node, "body");
  const int64_t count = node.get<int64_t>("num_scan_inputs");
  require(count >= 1 && count <= std::ssize(inputs), "cannot scan {} of {} inputs", count, inputs.size());
  const size_t state_size = inputs.size() - count;
  require_ports(node, body, inputs.size(), state_size);

  std::vector<Tensor> scanned;
  std::vector<TensorType> entry_types;
  for (const Datum& datum : inputs.subspan(state_size)) {
    const Tensor x =
        with_axis_moved(as_tensor(datum, "an input to scan"), setting(node, "scan_input_axes", scanned.size()), 0);
    scanned.push_back(x);
    entry_types.push_back({x.dtype(), subrange(x.shape(), 1, x.shape().rank())});
    require(x.shape()[0] == scanned[0].shape()[0], "cannot scan {} and {} entries together", scanned[0].shape()[0],
            x.shape()[0]);
  }

  Turns turns(call, body, {inputs.begin(), inputs.begin() + state_size});
  for (int64_t turn = 0, length = scanned[0].shape()[0]; turn < length; ++turn) {
    std::vector<Datum> entries;
    entries.reserve(scanned.size());
    for (const Tensor& x : scanned) {
      entries.emplace_back(entry(x, setting(node, directions, entries.size()) != 0 ? length - 1 - turn : turn));
    }
    turns.run({}, entries);
  }

  for (size_t index = 0; index < turns.stacks().size(); ++index) {
    if (setting(node, "scan_output_directions", index) != 0) std::ranges::reverse(turns.stacks()[index]);
  }
  std::vector<Datum> outputs = turns.state();
  for (const Tensor& stacked : turns.stacked({}, entry_types)) {
    outputs.emplace_back(with_axis_moved(stacked, 0, setting(node, "scan_output_axes", outputs.size() - state_size)));
  }
  return outputs;
}

/// `x` cut off, or followed by zeros, so that its first axis has this length.
Tensor with_length(const Tensor& x, int64_t length) {
  const Value given = weight(x);
  return reference::evaluate(pad_axis(given, 0, 0, length - given.dim(0)));
}

/// Before operator set 9, every tensor had a batch axis in front, and the first input gave each item's length.
std::vector<Datum> scan_batch(const HostCall& call, std::span<const Datum> inputs) {
  require(inputs.size() >= 2, "there is nothing to scan");
  const Shape& last = call.tensor(inputs.size() - 1).shape();
  require(last.rank() >= 2 && last[0] >= 1, "expected a batch of sequences, got {}", last);
  const int64_t batch = last[0];
  const int64_t longest = last[1];
  require_room(batch, sizeof(int64_t));
  const Integers lengths = call.has_input(0) ? to_vector<int64_t>(call.tensor(0)) : Integers(batch, longest);
  require(std::ssize(lengths) == batch, "a batch of {} has {} lengths", batch, lengths.size());
  const size_t state_size = inputs.size() - 1 - call.node.get<int64_t>("num_scan_inputs");

  std::vector<std::vector<Tensor>> stacks(subgraph(call.node, "body").outputs.size());
  for (int64_t item = 0; item < batch; ++item) {
    require(lengths[item] >= 0 && lengths[item] <= longest, "cannot scan {} of {} entries", lengths[item], longest);
    std::vector<Datum> of_item;
    for (const Datum& datum : inputs.subspan(1)) {
      const Tensor& x = as_tensor(datum, "an input");
      require(x.shape().rank() >= 1 && x.shape()[0] == batch, "{} is not a batch of {}", type_of(x), batch);
      of_item.emplace_back(of_item.size() < state_size ? entry(x, item) : with_length(entry(x, item), lengths[item]));
    }
    const std::vector<Datum> outputs = scan(call, of_item, "directions");
    for (size_t index = 0; index < stacks.size(); ++index) {
      const Tensor& y = as_tensor(outputs[index], "an output");
      stacks[index].push_back(index < state_size ? y : with_length(y, longest));
    }
  }
  std::vector<Datum> outputs;
  std::ranges::transform(stacks, std::back_inserter(outputs), stack);
  return outputs;
}

std::vector<Datum> execute_scan(const HostCall& call) {
  const std::span inputs = call.inputs.first(own_input_count(call.node));
  return call.node.version < 9 ? scan_batch(call, inputs) : scan(call, inputs, "scan_input_directions");
}

// SequenceMap

std::vector<Datum> execute_sequence_map(const HostCall& call) {
  const SourceGraph& body = subgraph(call.node, "body");
  const std::span inputs = call.inputs.first(own_input_count(call.node));
  require(!inputs.empty() && std::holds_alternative<std::vector<Tensor>>(inputs[0]), "input 0 is not a sequence");
  require_ports(call.node, body, inputs.size(), 0);
  const size_t length = items(inputs[0]).size();
  Turns turns(call, body, {});
  for (size_t turn = 0; turn < length; ++turn) {
    std::vector<Datum> entries;
    for (const Datum& datum : inputs) {
      const auto* sequence = std::get_if<std::vector<Tensor>>(&datum);
      require(!sequence || sequence->size() == length, "the sequences differ in length");
      entries.push_back(sequence ? Datum((*sequence)[turn]) : datum);
    }
    turns.run({}, entries);
  }
  return {turns.stacks().begin(), turns.stacks().end()};
}

}  // namespace

void add_control_flow(OperatorTable& table) {
  table.add("If", lower_if, execute_if);
  table.add("Loop", {}, execute_loop);
  table.add("Scan", {}, execute_scan);
  table.add("SequenceMap", {}, execute_sequence_map);
}

}  // namespace tercel::onnx
