#pragma once

#include <span>
#include <string>
#include <vector>

#include "graph/value.h"

namespace tercel {

/// The values that some outputs need, numbered so that operands come first. Constants are leaves: what makes them is
/// not listed. Values with equal fingerprints share one number, which merges common subexpressions.
class Graph {
 public:
  /// A value's place in `values()`.
  using Id = int;

  explicit Graph(std::span<const Value> outputs);

  int size() const { return static_cast<int>(values_.size()); }
  const Value& operator[](Id id) const { return values_[id]; }
  std::span<const Value> values() const { return values_; }
  std::span<const Id> outputs() const { return outputs_; }

  std::span<const Id> operands(Id id) const {
    return std::span(operands_).subspan(first_operand_[id], first_operand_[id + 1] - first_operand_[id]);
  }

  /// How often a value is an operand or an output.
  int uses(Id id) const { return uses_[id]; }

 private:
  std::vector<Value> values_;
  std::vector<Id> outputs_;
  std::vector<Id> operands_;
  std::vector<int> first_operand_{0};
  std::vector<int> uses_;
};

/// One line for each value, such as `%3 = Softmax(%2) axis=1 : f32[1,10]`.
std::string to_string(const Graph& graph);

}  // namespace tercel
