#pragma once

#include <functional>
#include <memory>
#include <unordered_map>
#include <vector>

#include "base/fingerprint.h"
#include "base/function_ref.h"
#include "graph/value.h"

namespace tercel {

/// The folded and packed weights that a model's plans share, so that a new input shape costs graph work only.
/// An entry lives as long as a plan holds its tensor.
class WeightStore {
 public:
  /// The tensor that `key` names, made by `make` if no plan has it.
  Tensor get(const Fingerprint& key, FunctionRef<Tensor()> make);

  /// A constant's elements, on the host.
  Tensor get(const Value& constant);

  /// Lets `make` return its tensor unwritten, and leave `fill` to write it. By then the graph is gone, so if `fill` has
  /// the last hold on the original weights, they are freed one by one as they are packed.
  void defer(std::function<void()> fill) { deferred_.push_back(std::move(fill)); }

  /// Runs what was deferred. A plan is ready only after this.
  void settle();

  /// Drops what was deferred for a plan that could not be finished.
  void abandon() { deferred_.clear(); }

 private:
  std::vector<std::function<void()>> deferred_;
  std::unordered_map<Fingerprint, std::weak_ptr<Tensor>, Fingerprint::Hash> entries_;
  size_t sweep_at_ = 1024;
};

}  // namespace tercel
