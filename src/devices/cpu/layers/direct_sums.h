#pragma once

#include <vector>

#include "devices/cpu/layers/packed_weights.h"
#include "devices/cpu/layers/patches.h"

namespace tercel::cpu {

/// A convolution as plain products of the pixels' windows and panels of weights, which the caller supplies.
class DirectSums {
 public:
  using Panel = PackedWeights::Panel;
  /// Points `job` at some rows of a panel. `is_cold` says that they have not been read lately.
  using Supply = FunctionRef<void(Product& job, const Panel& panel, Range rows, bool is_cold)>;

  /// May compute the leading ones of some panels in another way, and returns their outputs.
  using Shortcut = FunctionRef<Range(const Box& part, const LeftRows& left, std::span<const Panel> panels)>;

  /// A group has `inputs` channels, and no panel is wider than `widest`. Weights that are `dear` to supply serve as
  /// many pixels at a time as the second-level cache holds.
  DirectSums(const LayerSite& site, int64_t inputs, int64_t widest, bool dear, bool are_folded = false);

  const Patches& patches() const { return patches_; }
  /// No supply is asked for more.
  int64_t most_rows() const { return most_rows_; }
  /// The rows of a whole panel, as the products take them.
  std::vector<Range> rows_of_passes() const;

  void compute(const Box& box, std::span<const Image> operands, const Image& result, float* scratch,
               const Epilogue& epilogue, std::span<const Panel> panels, const float* bias, Supply supply,
               std::optional<Shortcut> shortcut = {}) const;

 private:
  /// Some rows of the panels, and the segments that they multiply.
  struct Pass {
    Range rows;
    std::vector<Segment> segments;
  };

  /// Appends the passes for some rows.
  void plan_passes(Range rows, std::vector<Pass>& passes) const;

  void (*multiply_)(const Product& job);
  Patches patches_;
  int64_t most_rows_;
  std::vector<Pass> passes_[2][2];  ///< By a panel's `top` and `left`.
};

/// Direct sums for a layer whose weights are packed for another method. Each part of them is recovered as it is needed,
/// so they take no second copy, and the originals need not be kept. Zeros that only fill gaps are left out.
class RecoveredSums {
 public:
  RecoveredSums(const LayerSite& site, const RecoverableWeights& weights, const Epilogue& epilogue);

  int64_t scratch_floats() const { return panel_floats_ + sums_.patches().scratch_floats(); }

  void compute(const Box& box, std::span<const Image> operands, const Image& result, float* scratch) const;

 private:
  const RecoverableWeights& weights_;
  const Epilogue& epilogue_;
  int64_t inputs_;  ///< In each group.
  std::vector<DirectSums::Panel> panels_;
  int64_t widest_;
  DirectSums sums_;
  int64_t panel_floats_;
};

}  // namespace tercel::cpu
