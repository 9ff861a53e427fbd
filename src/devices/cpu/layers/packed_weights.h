#pragma once

#include <optional>
#include <vector>

#include "devices/cpu/layers/layer.h"

namespace tercel::cpu {

/// Cuts `columns` into runs that suit `kernel`.
std::vector<Range> panels_of(Range columns, const ProductKernel& kernel, int lanes);
inline std::vector<Range> panels_of(Range columns, const DotKernels& dots, int lanes) {
  return panels_of(columns, ProductKernel{nullptr, dots.panel_vectors, dots.panel_vectors}, lanes);
}

/// How a convolution's channels divide into groups. Groups too narrow to fill a vector are merged, with zeros between.
struct Grouping {
  Grouping(const Value& conv, const Kernels& kernels);

  int64_t merged = 1;
  int64_t count;
  int64_t inputs;  ///< In each group.
  int64_t outputs;
};

/// Whether products `depth` deep, whose left matrix has adjacent runs of `run`, are better folded.
bool gains_by_folding(int64_t depth, int64_t run, int64_t outputs, const Kernels& kernels);

/// Packed weights from which those of direct sums can be had again.
class RecoverableWeights {
 public:
  /// Writes a tap's weights for some channels of one group, with a pixel of `to` for each input.
  virtual void recover(int64_t tap, Range inputs, Range outputs, const Image& to) const = 0;
  virtual const float* bias(int64_t channel) const = 0;

 protected:
  ~RecoverableWeights() = default;
};

/// The weights as the model has them.
class OriginalWeights final : public RecoverableWeights {
 public:
  explicit OriginalWeights(const LayerSite& site);

  void recover(int64_t tap, Range inputs, Range outputs, const Image& to) const override;
  const float* bias(int64_t channel) const override { return &bias_.values<float>()[channel]; }

 private:
  const Kernels& kernels_;
  Tensor weights_;
  Tensor bias_;
};

/// A dense convolution's weights, packed as one array in the order in which they are used: for each panel of output
/// channels and each of its places, a matrix with a row for each input channel. A place is a tap of the window, or of
/// Winograd's transformed tile.
class PackedWeights final : public RecoverableWeights {
 public:
  struct Panel {
    Range outputs;
    int64_t first_input;
    int64_t width;  ///< With padding.
    int64_t offset;
    /// The first tap that these outputs have, down and across. Only `RecoveredSums` leaves any out.
    std::uint8_t top = 0;
    std::uint8_t left = 0;
  };

  /// Which products the weights are for.
  struct Use {
    const WinogradKernels* winograd = nullptr;  ///< Null for the direct method.
    /// If they skip zeros, all panels but the last have the best width.
    bool skips = false;
    /// How many columns of their left matrix are sure to be adjacent.
    int64_t run;
  };

  PackedWeights(const LayerSite& site, const Grouping& grouping, const Use& use);

  std::span<const Panel> panels() const { return panels_; }
  /// The leading ones of `panels` that read the same inputs.
  static std::span<const Panel> first_group(std::span<const Panel> panels);

  const float* of(const Panel& panel) const { return floats_.data() + panel.offset; }
  void recover(int64_t tap, Range inputs, Range outputs, const Image& to) const override;
  const float* bias(int64_t channel) const override { return reinterpret_cast<const float*>(bias_.data()) + channel; }
  int64_t size() const { return std::ssize(floats_); }
  int64_t widest() const { return widest_; }

  /// Whether the panels are for the folded kernel.
  bool is_folded() const { return is_folded_; }

  // For skipping zeros.
  int64_t panel_stride() const { return rows_ * panels_[0].width + kWidestVector; }
  bool is_finite(const Panel& panel) const { return of(panel)[rows_ * panel.width] != Finish::kInfinity; }

  /// At most `count` weights from `first` on, for fetching ahead.
  std::span<const float> ahead(const float* first, int64_t count) const {
    return {first, static_cast<size_t>(std::min(count, floats_.data() + floats_.size() - first))};
  }

 private:
  const Kernels& kernels_;
  const WinogradKernels* winograd_;
  int64_t inputs_;  ///< In each group.
  int64_t rows_;    ///< In each panel.
  bool is_folded_;
  std::vector<Panel> panels_;
  int64_t widest_ = 0;
  Tensor packed_;
  std::span<const float> floats_;
  Tensor bias_;
  /// Undoing Winograd's transform gets a tap only to within the rounding of the largest beside it. That shows where one
  /// channel alone has an outlier, so a first layer keeps its weights. After it, all channels share the outlier.
  /// They are kept too where recovering them is not provided for.
  std::optional<OriginalWeights> originals_;
};

/// The panels that have any of `channels`.
std::span<const PackedWeights::Panel> overlapping(std::span<const PackedWeights::Panel> panels, Range channels);

/// The panels that start in `channels`. However channels are divided, each panel is in one part.
std::span<const PackedWeights::Panel> starting_in(std::span<const PackedWeights::Panel> panels, Range channels);

}  // namespace tercel::cpu
