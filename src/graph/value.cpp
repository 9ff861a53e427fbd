#include "graph/value.h"

namespace tercel {

Value::Node::Node(Op&& made_by, std::vector<Value>&& made_from)
    : operands(std::move(made_from)), op(std::move(made_by)) {
  constant = !std::holds_alternative<Input>(op);
  fingerprint.add(op.index());
  for (const Value& operand : operands) {
    require(static_cast<bool>(operand), "{} lacks an operand", name_of(op));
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
  thread_local std::vector<std::vector<Value>>* pending = nullptr;
  thread_local int depth = 0;
  constexpr int kMaxDepth = 200;
  if (depth == kMaxDepth) {
    pending->push_back(std::move(operands));
    return;
  }
  std::vector<std::vector<Value>> postponed;
  if (depth++ == 0) pending = &postponed;
  operands.clear();
  while (!postponed.empty()) {
    const std::vector<Value> released = std::move(postponed.back());
    postponed.pop_back();
  }
  if (--depth == 0) pending = nullptr;
}

Value::Value(Op op, std::vector<Value> operands) : node_(std::make_shared<Node>(std::move(op), std::move(operands))) {}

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
