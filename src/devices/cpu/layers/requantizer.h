#pragma once

#include <optional>
#include <vector>

#include "base/function_ref.h"
#include "devices/cpu/kernels/kernels.h"
#include "graph/graph.h"

namespace tercel::cpu {

/// A `Quantize` and the steps that lead up to it, as one kernel whose constants are multiplied out. That rounds less
/// often than the steps would, so a code may differ by one where its value is within a rounding error of a tie.
class Requantizer {
 public:
  /// The last axis has `channels`. A step can be taken in if it `is_private`, which means that only the next one needs
  /// it. Nothing if the `Quantize` has numbers that are not constant, or vary along other axes.
  static std::optional<Requantizer> of(const Graph& graph, Graph::Id quantize, int64_t channels,
                                       FunctionRef<bool(Graph::Id)> is_private);

  /// The one or two values that it reads, and the steps that it has taken in.
  std::span<const Graph::Id> sources() const { return sources_; }
  std::span<const Graph::Id> steps() const { return steps_; }

  /// The images start at the corner of `block`, which is one row.
  void apply(const Kernels& kernels, const Box& block, const Image& a, const Image& b, const Image& result) const;

 private:
  class Matcher;

  enum Row { kScale, kOffset, kOther, kInner, kLow, kHigh, kRest, kRows };

  std::vector<Graph::Id> sources_;
  std::vector<Graph::Id> steps_;
  Requantizing job_{};  ///< Without its pointers.
  bool clamps_ = false;
  bool has_rest_ = false;
  // Each row of the table has its numbers for all channels, repeated as far as the period and a vector more. A block
  // reads from its first channel on, and from the start wherever it uses the period.
  int64_t channels_ = 0;  ///< Or 0 if all have the same numbers.
  int64_t row_length_ = 0;
  std::vector<float> table_;
};

}  // namespace tercel::cpu
