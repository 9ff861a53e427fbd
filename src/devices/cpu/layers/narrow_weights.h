#pragma once

#include <vector>

#include "devices/cpu/layers/packer.h"

namespace tercel::cpu {

/// The weights of an ungrouped convolution as 16-bit integers. The direct method has one matrix of them, and Winograd's
/// one for each place. A matrix's rows are first made alike in size, for which the left side makes up, so that a
/// channel counts by what it adds to the result and not by its own size. Then each column gets the same length.
class NarrowWeights final : public RecoverableWeights {
 public:
  using Panel = PackedWeights::Panel;

  /// `winograd` is null for the direct method. Each `run` of a matrix's rows starts a new word.
  NarrowWeights(const LayerSite& site, const WinogradKernels* winograd, int64_t run);

  std::span<const Panel> panels() const { return layout_.panels; }
  int64_t widest() const { return layout_.widest; }
  int64_t size() const { return layout_.column_sizes; }
  /// How many a row of the left matrix has.
  int64_t words() const { return layout_.words; }
  /// What the left matrix must be multiplied by.
  const float* factors(int64_t matrix) const { return floats_ + layout_.factors_of(matrix); }

  /// Multiplies narrowed rows by a panel of a matrix, with `sums` to work in, and ends `job` with that. If `fetches`,
  /// the weights that follow are fetched meanwhile.
  void multiply(const Narrowing& left, int64_t matrix, const Panel& panel, float* sums, Product job,
                bool fetches) const;

  void recover(int64_t tap, Range inputs, Range outputs, const Image& to) const override;
  const float* bias(int64_t channel) const override { return reinterpret_cast<const float*>(bias_.data()) + channel; }

 private:
  /// Offsets in the packed tensor. A panel's `offset` counts the columns before it.
  struct Layout {
    int64_t words_of(int64_t matrix, const Panel& panel) const {
      return (panel.offset * matrices + matrix * panel.width) * words;
    }
    int64_t sizes_of(int64_t matrix, const Panel& panel) const { return column_sizes + matrix * width + panel.offset; }
    int64_t factors_of(int64_t matrix) const { return column_sizes + matrices * width + matrix * 2 * words; }
    /// Where a row of the weights is among the halves.
    int64_t place_of(int64_t row) const { return row + row / run * (run % 2); }

    int64_t matrices;
    int64_t rows;
    int64_t run;
    int64_t words;
    std::vector<Panel> panels;
    int64_t width = 0;
    int64_t widest = 0;
    int64_t column_sizes = 0;
  };

  static void pack(const Packer& packer, const Kernels& kernels, const Layout& layout, int threads, float* packed);
  void widen_row(int64_t matrix, int64_t row, const Panel& panel, Range columns, float* to) const;

  const Kernels& kernels_;
  const WinogradKernels* winograd_;
  int64_t inputs_;
  Layout layout_;
  Tensor packed_;
  const float* floats_;
  Tensor bias_;
};

}  // namespace tercel::cpu
