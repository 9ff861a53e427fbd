#include "graph/value.h"

#include <algorithm>
#include <iterator>

#include "base/failure.h"
#include "base/recycling.h"
#include "graph/value_count.h"
#include "tercel/watch.h"

namespace tercel {
namespace {

thread_local int64_t made_on_this_thread = 0;

}  // namespace

int64_t values_made() { return made_on_this_thread; }

Value::Node::Node(Op&& made_by, Operands made_from) : op(std::move(made_by)) {
  if (made_from.size() > few.size()) many.resize(made_from.size());
  operands = many.empty() ? std::span<Value>(few).first(made_from.size()) : many;
  std::ranges::copy(made_from, operands.begin());
  constant = !std::holds_alternative<Input>(op) && !std::holds_alternative<Custom>(op);
  fingerprint.add(op.index());
  for (const Value& operand : operands) {
    if (!operand) fail(ErrorCode::invalid_model, "{} lacks an operand", name_of(op));
    constant &= operand.is_constant();
    fingerprint.add(operand.fingerprint());
  }
  auto add_field = [this](std::string_view, const auto& field) { fingerprint.add(field); };
  std::visit(
      [&](const auto& held) {
        type = held.infer(operands);
        held.fields(add_field);
      },
      op);
  if (operands.empty()) fingerprint.add(type);
  elements = type.shape.elements();
}

// Releasing operands recursively would overflow the stack on a long chain, so the outermost destructor does it in a
// loop.
Value::Node::~Node() {
  struct Unwinding {
    int depth;
    std::vector<Value>* postponed;
  };
  thread_local Unwinding this_thread{};
  constexpr int kMaxDepth = 200;
  Unwinding& unwinding = this_thread;
  if (unwinding.depth == kMaxDepth) {
    // What there is no memory to postpone is released one level deeper, where this is tried again.
    failure_of([&] { std::ranges::move(operands, std::back_inserter(*unwinding.postponed)); });
    return;
  }
  std::vector<Value> postponed;
  if (unwinding.depth++ == 0) unwinding.postponed = &postponed;
  std::ranges::fill(operands, Value());
  while (!postponed.empty()) {
    const Value released = std::move(postponed.back());
    postponed.pop_back();
  }
  if (--unwinding.depth == 0) unwinding.postponed = nullptr;
}

Value::Value(Op op, Operands operands) : node_(std::allocate_shared<Node>(Recycling<Node>(), std::move(op), operands)) {
  static_assert(sizeof(Node) <= kBytesOfValue);
  // Reading, lowering and rewriting all make values as they go, so this lets a watch end any of them.
  constexpr int64_t kValuesPerPoll = 256;
  if (++made_on_this_thread % kValuesPerPoll == 0) Watch::poll();
}

Value Value::folded_to(Tensor elements) const {
  Value result(Literal{std::move(elements), {}}, {});
  result.node_->fingerprint = fingerprint();
  return result;
}

void Value::attribute_to(std::string_view origin) const {
  const auto unnamed = [](const Node* node) { return !node->constant && node->origin.data() == nullptr; };
  if (origin.data() == nullptr || !unnamed(node_.get())) return;
  std::vector<Node*> branches;
  for (Node* node = node_.get(); node != nullptr;) {
    node->origin = origin;
    Node* next = nullptr;
    for (const Value& operand : node->operands) {
      if (!unnamed(operand.node_.get())) continue;
      if (next != nullptr) branches.push_back(next);
      next = operand.node_.get();
    }
    if (next == nullptr && !branches.empty()) {
      next = branches.back();
      branches.pop_back();
    }
    node = next;
  }
}

}  // namespace tercel
