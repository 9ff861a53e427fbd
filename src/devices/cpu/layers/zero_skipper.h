#pragma once

#include <vector>

#include "devices/cpu/layers/packed_weights.h"
#include "devices/cpu/layers/patches.h"

namespace tercel::cpu {

/// Multiplies a part of a direct convolution without the zeros that a ReLU has left in it, if it has enough of them.
/// The sums have the same bits either way, so each part can choose for itself.
class ZeroSkipper {
 public:
  using Panels = std::span<const PackedWeights::Panel>;

  /// `passes` are the rows of the weights that the plain products take at a time.
  ZeroSkipper(const Kernels& kernels, const PackedWeights& weights, const Patches& patches, std::vector<Range> passes);

  int64_t scratch_floats() const { return most_pixels_ * (widest_ + 2 * std::ssize(chunks_)); }

  /// Computes the leading ones of `panels` for `part`, or none, and returns their outputs.
  Range multiply(Box part, const LeftRows& left, Panels panels, const Image& result, const Finish& finish,
                 float* scratch) const;

 private:
  /// How many of the leading ones the kernel takes.
  int64_t count_suitable(Panels panels) const;
  void multiply_passes(const Box& part, SkippingProduct job, Panels panels, Panels next, const Image& result,
                       const Finish& finish) const;

  const SkippingKernels& kernels_;
  const PackedWeights& weights_;
  int64_t panel_width_;
  int64_t widest_;
  int64_t most_pixels_;
  std::vector<Range> passes_;
  std::vector<Segment> chunks_;
  std::vector<size_t> first_chunks_{0};  ///< Of each pass, and the end.
};

}  // namespace tercel::cpu
