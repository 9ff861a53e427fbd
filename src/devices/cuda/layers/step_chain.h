#pragma once

#include <algorithm>

#include "devices/cuda/layers/builder.h"
#include "passes/rewrite.h"

namespace tercel::cuda {

/// Follows a group's steps, for as long as each is the only user of the one before it.
class StepChain {
 public:
  /// `reached` is the value that the first `done` steps have given.
  StepChain(const Builder& builder, Graph::Id reached, size_t done = 0)
      : graph_(builder.graph()), group_(builder.group()), reached_(reached), done_(done) {}

  size_t done() const { return done_; }
  size_t left() const { return group_.steps.size() - done_; }

  /// Takes the next step if it suits.
  bool take(FunctionRef<bool(const Value& step)> suits) {
    if (left() == 0 || (done_ > 0 || group_.head >= 0 ? graph_.uses(reached_) != 1 : is_read_again())) return false;
    const Graph::Id step = group_.steps[done_];
    if (std::ranges::count(graph_.operands(step), reached_) != 1 || !suits(graph_[step])) return false;
    reached_ = step;
    ++done_;
    return true;
  }

  /// Takes it if it is `kind(the value so far, other)` and `suits(other)`. Returns `other`, or -1.
  Graph::Id take(BinaryKind kind, FunctionRef<bool(Graph::Id other)> suits) {
    Graph::Id other = -1;
    const bool is_taken = take([&](const Value& step) {
      if (!is(step, kind)) return false;
      const std::span operands = graph_.operands(group_.steps[done_]);
      other = operands[operands[0] == reached_ ? 1 : 0];
      return suits(other);
    });
    return is_taken ? other : -1;
  }

  /// Takes it if it is `kind(the value so far, number)` and `suits(number)`.
  std::optional<float> take_number(BinaryKind kind, FunctionRef<bool(double number)> suits) {
    std::optional<double> number;
    const bool is_taken = take([&](const Value& step) { return (number = number_in(step, kind)) && suits(*number); });
    return is_taken ? std::optional(static_cast<float>(*number)) : std::nullopt;
  }

 private:
  /// A group without a head starts from a stored value, which may have users outside it.
  bool is_read_again() const {
    return std::ranges::any_of(std::span(group_.steps).subspan(1),
                               [&](Graph::Id step) { return std::ranges::count(graph_.operands(step), reached_) > 0; });
  }

  const Graph& graph_;
  const Fusion::Group& group_;
  Graph::Id reached_;
  size_t done_;
};

}  // namespace tercel::cuda
