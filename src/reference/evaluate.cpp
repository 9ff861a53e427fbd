#include <array>
#include <memory_resource>
#include <unordered_map>

#include "base/elements.h"
#include "reference/reference.h"
#include "tercel/watch.h"

namespace tercel::reference {
namespace {

Tensor compute_value(const Value& value, std::span<const Tensor> operands, std::span<const Tensor> inputs) {
  if (const auto* leaf = value.as<Input>()) {
    require_argument(leaf->index < std::ssize(inputs), "input {} is not given", leaf->index);
    const Tensor& given = inputs[leaf->index];
    require_argument(type_of(given) == leaf->type, "expected {}, got {}", leaf->type, type_of(given));
    return given;
  }
  if (value.as<Reshape>() || value.as<Bitcast>()) return {value.dtype(), value.shape(), operands[0].buffer()};
  Tensor result(value.dtype(), value.shape());
  run(value.op(), operands, result);
  return result;
}

/// Computes each distinct value behind some outputs once, and keeps it until its last use. Neither step recurses,
/// since graphs can be deeper than the stack, and small ones are tracked without touching the heap.
class Evaluation {
 public:
  Evaluation(std::span<const Value> outputs, std::span<const Tensor> inputs) {
    for (const Value& output : outputs) schedule(output);
    std::pmr::vector<Tensor> operands(&memory_);
    for (const Value* value : order_) {
      Watch::poll();
      for (const Value& operand : value->operands()) operands.push_back(take(operand));
      const auto compute = [&] { return compute_value(*value, operands, inputs); };
      slots_[value->fingerprint()].tensor =
          value->origin().empty() ? compute() : with_context(compute, "node '{}'", value->origin());
      operands.clear();
    }
  }

  /// Counts as one use.
  Tensor take(const Value& value) {
    if (const auto* leaf = value.as<Literal>()) return leaf->tensor;
    Slot& slot = slots_[value.fingerprint()];
    if (--slot.uses == 0) return std::move(slot.tensor);
    return slot.tensor;
  }

 private:
  struct Slot {
    Tensor tensor;
    int uses = 0;
  };

  /// Counts a use, and tells whether it is the first of something that has to be computed.
  bool discover(const Value& value) { return !value.as<Literal>() && slots_[value.fingerprint()].uses++ == 0; }

  void schedule(const Value& output) {
    struct Visit {
      const Value* value;
      size_t operands_seen;
    };
    std::pmr::vector<Visit> path(&memory_);
    if (discover(output)) path.push_back({&output, 0});
    while (!path.empty()) {
      Visit& visit = path.back();
      if (visit.operands_seen == visit.value->operands().size()) {
        order_.push_back(visit.value);
        path.pop_back();
      } else if (const Value& operand = visit.value->operand(visit.operands_seen++); discover(operand)) {
        path.push_back({&operand, 0});
      }
    }
  }

  std::array<std::byte, 8192> local_;
  std::pmr::monotonic_buffer_resource memory_{local_.data(), local_.size()};
  std::pmr::unordered_map<Fingerprint, Slot, Fingerprint::Hash> slots_{&memory_};
  std::pmr::vector<const Value*> order_{&memory_};
};

}  // namespace

std::vector<Tensor> evaluate(std::span<const Value> outputs, std::span<const Tensor> inputs) {
  Evaluation evaluation(outputs, inputs);
  std::vector<Tensor> results;
  results.reserve(outputs.size());
  for (const Value& output : outputs) results.push_back(evaluation.take(output));
  return results;
}

Tensor evaluate(const Value& constant) {
  if (const auto* leaf = constant.as<Literal>()) return leaf->tensor;
  return Evaluation({&constant, 1}, {}).take(constant);
}

Value fold(const Value& constant) { return constant.as<Literal>() ? constant : constant.folded_to(evaluate(constant)); }

std::optional<double> scalar_value(const Value& value) {
  if (!value.is_constant() || value.elements() != 1) return std::nullopt;
  if (value.as<Literal>() && value.dtype() == DType::f32)
    return *reinterpret_cast<const float*>(value.as<Literal>()->tensor.data());
  double number = 0;
  convert_elements(evaluate(value), Tensor::borrow(&number, value.shape()));
  return number;
}

}  // namespace tercel::reference
