// Sequences and optionals. Both dissolve in lowering: a sequence is a list of values, and an optional is its content.

#include <algorithm>
#include <optional>

#include "base/elements.h"
#include "base/memory_budget.h"
#include "formats/onnx/operators/arguments.h"
#include "formats/onnx/operators/families.h"
#include "lowering/compose/layout.h"

namespace tercel::onnx {
namespace {

using namespace compose;

// Reading and changing a sequence, on values or on tensors.

/// A negative position counts from the end. `past_end` says whether the place after the last entry is valid.
int64_t resolve_position(int64_t position, int64_t length, bool past_end = false) {
  require(position >= -length && position < length + past_end, "a sequence of {} has no position {}", length, position);
  return position < 0 ? position + length : position;
}

template <class T>
std::vector<T> inserted(std::vector<T> sequence, const T& item, std::optional<int64_t> position) {
  const int64_t length = std::ssize(sequence);
  require_room(length, 2 * sizeof(T));
  sequence.insert(sequence.begin() + resolve_position(position.value_or(length), length, true), item);
  return sequence;
}

template <class T>
std::vector<T> erased(std::vector<T> sequence, std::optional<int64_t> position) {
  sequence.erase(sequence.begin() + resolve_position(position.value_or(-1), std::ssize(sequence)));
  return sequence;
}

template <class T>
const T& item_at(const std::vector<T>& sequence, std::optional<int64_t> position) {
  require(position.has_value(), "the position is missing");
  return sequence[resolve_position(*position, std::ssize(sequence))];
}

/// The first input. A sequence that enters the stage is left to the host: a loop that lengthens one would otherwise
/// need a new plan, and copy every item, in each turn.
const std::vector<Value>& sequence_of(Node& node) {
  const std::vector<Value>& sequence = node.sequence(0);
  if (!sequence.empty() && sequence[0].as<Input>()) throw DependsOnData();
  return sequence;
}

const std::vector<Tensor>& sequence_of(const HostCall& call) {
  const auto* sequence = call.has_input(0) ? std::get_if<std::vector<Tensor>>(call.inputs.data()) : nullptr;
  require(sequence != nullptr, "input 0 is not a sequence");
  return *sequence;
}

std::optional<int64_t> position_of(Node& node, size_t index) {
  return node.has_input(index) ? std::optional(node.integer(index)) : std::nullopt;
}

std::optional<int64_t> position_of(const HostCall& call, size_t index) { return call.optional_integer(index); }

const Value& tensor_of(Node& node, size_t index) { return node.exact_input(index); }
const Tensor& tensor_of(const HostCall& call, size_t index) { return call.tensor(index); }

Value length_of(const std::vector<Value>& sequence) { return scalar(std::ssize(sequence), DType::i64); }
Tensor length_of(const std::vector<Tensor>& sequence) { return to_tensor<int64_t>({std::ssize(sequence)}, {}); }

/// `body` takes a `NodeLowering` or a `HostCall`, and gives the one output.
void add_both_ways(OperatorTable& table, std::string name, auto body) {
  table.add(
      std::move(name), [body](Node& node) { return Lowered::exactly({body(node)}); },
      [body](const HostCall& call) { return std::vector<Datum>{body(call)}; });
}

Lowered sequence_construct(Node& node) {
  std::vector<Value> sequence(node.input_count());
  for (size_t index = 0; index < sequence.size(); ++index) sequence[index] = node.exact_input(index);
  return Lowered::exactly({sequence});
}

Lowered concat_from_sequence(Node& node) {
  const int64_t axis = node.get<int64_t>("axis");
  const bool new_axis = flag(node, "new_axis");
  std::vector<Value> parts;
  for (const Value& item : node.sequence(0))
    parts.push_back(new_axis ? unsqueeze(widened(item), {axis}) : widened(item));
  return concat(parts, axis);
}

/// The sizes of the parts: as listed, or as many of one size as fit, and then the rest.
std::vector<int64_t> split_sizes(Node& node, int64_t length) {
  if (node.has_input(1) && node.input(1).rank() != 0) return node.integers(1);
  constexpr int64_t kMaxParts = 1'000'000;
  const int64_t size = node.has_input(1) ? node.integer(1) : 1;
  require(size > 0, "cannot split into parts of size {}", size);
  if (length / size > kMaxParts) fail(ErrorCode::unsupported, "cannot split into more than {} parts", kMaxParts);
  std::vector<int64_t> sizes(length / size, size);
  if (length % size != 0) sizes.push_back(length % size);
  return sizes;
}

Lowered split_to_sequence(Node& node) {
  const Value x = node.input(0);
  const int axis = resolve_axis(node.get<int64_t>("axis", 0), x.rank());
  const bool keeps_axis = node.has_input(1) || flag(node, "keepdims", true);
  std::vector<Value> parts = split(x, axis, split_sizes(node, x.dim(axis)));
  for (Value& part : parts) part = narrowed(keeps_axis ? part : squeeze(part, {axis}), node.exact_input(0).dtype());
  return Lowered::exactly({std::move(parts)});
}

Lowered optional_get_element(Node& node) {
  require(node.has_input(0), "the optional is empty");
  return Lowered::exactly({node.traced(0)});
}

}  // namespace

void add_sequences(OperatorTable& table) {
  table.add("ConcatFromSequence", concat_from_sequence);
  table.add("Optional", [](Node& node) { return Lowered::exactly({node.traced(0)}); });
  table.add("OptionalGetElement", optional_get_element);
  table.add("OptionalHasElement", [](Node& node) { return scalar(node.has_input(0), DType::boolean); });
  table.add("SequenceConstruct", sequence_construct);
  table.add("SequenceEmpty", [](Node&) { return Lowered::exactly({std::vector<Value>()}); });
  table.add("SplitToSequence", split_to_sequence);

  add_both_ways(table, "SequenceAt", [](const auto& node) { return item_at(sequence_of(node), position_of(node, 1)); });
  add_both_ways(table, "SequenceErase",
                [](const auto& node) { return erased(sequence_of(node), position_of(node, 1)); });
  add_both_ways(table, "SequenceInsert",
                [](const auto& node) { return inserted(sequence_of(node), tensor_of(node, 1), position_of(node, 2)); });
  add_both_ways(table, "SequenceLength", [](const auto& node) { return length_of(sequence_of(node)); });
}

}  // namespace tercel::onnx
