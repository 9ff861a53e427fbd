#pragma once

#include <vector>

#include "devices/cpu/layers/layer.h"

namespace tercel::cpu {

/// Cuts `columns` into runs that suit `kernel`.
std::vector<Range> panels_of(Range columns, const ProductKernel& kernel, int lanes);

/// How a convolution's channels divide into groups. Groups too narrow to fill a vector are merged, with zeros between.
struct Grouping {
  Grouping(const Value& conv, const Kernels& kernels);

  int64_t merged = 1;
  int64_t count;
  int64_t inputs;  ///< In each group.
  int64_t outputs;
};

/// A dense convolution's weights, packed as one array in the order in which they are used: for each panel of output
/// channels and each of its places, a matrix with a row for each input channel. A place is a tap of the window, or of
/// Winograd's transformed tile.
class PackedWeights {
 public:
  struct Panel {
    Range outputs;
    int64_t first_input;
    int64_t width;  ///< With padding.
    int64_t offset;
  };

  /// `winograd` is null for the direct method.
  PackedWeights(const LayerSite& site, const Grouping& grouping, const WinogradKernels* winograd);

  std::span<const Panel> panels() const { return panels_; }
  /// The leading ones of `panels` that read the same inputs.
  static std::span<const Panel> first_group(std::span<const Panel> panels);

  const float* of(const Panel& panel) const { return floats_.data() + panel.offset; }
  const float* bias(int64_t channel) const { return reinterpret_cast<const float*>(bias_.data()) + channel; }
  int64_t size() const { return std::ssize(floats_); }
  int64_t widest() const { return widest_; }

  /// At most `count` weights from `first` on, for fetching ahead.
  std::span<const float> ahead(const float* first, int64_t count) const {
    return {first, static_cast<size_t>(std::min(count, floats_.data() + floats_.size() - first))};
  }

 private:
  std::vector<Panel> panels_;
  int64_t widest_ = 0;
  Tensor packed_;
  std::span<const float> floats_;
  Tensor bias_;
};

/// The panels that start in `channels`. However channels are divided, each panel is in one part.
std::span<const PackedWeights::Panel> starting_in(std::span<const PackedWeights::Panel> panels, Range channels);

}  // namespace tercel::cpu
