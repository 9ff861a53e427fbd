#pragma once

#include <vector>

#include "devices/cpu/layers/packed_weights.h"

namespace tercel::cpu {

/// A convolution's weights for paired products, balanced so that all rows and columns are alike in size, and packed as
/// one array in the order in which they are used: pass by pass, and in each pass panel by panel.
class PairedWeights final : public RecoverableWeights {
 public:
  /// The rows that a product takes at once, in chunks of at most three vectors' lanes.
  using Pass = std::vector<Range>;

  /// No chunk reaches across a multiple of `run` rows.
  static std::vector<Pass> passes_of(int64_t rows, int64_t run, int lanes);

  PairedWeights(const LayerSite& site, std::span<const Pass> passes);

  std::span<const PackedWeights::Panel> panels() const { return layout_.panels; }
  std::span<const float> of(size_t pass, const PackedWeights::Panel& panel) const {
    return {data_ + layout_.place_of(pass, panel), static_cast<size_t>(layout_.rows_in(pass) * panel.width)};
  }
  /// What the left matrix must be multiplied by, to make up for the balancing of the rows.
  const float* factors(size_t pass) const { return data_ + layout_.factors[pass]; }
  const float* column_size(int64_t channel) const { return data_ + layout_.column_sizes + channel; }
  void recover(int64_t tap, Range inputs, Range outputs, const Image& to) const override;
  const float* bias(int64_t channel) const override { return reinterpret_cast<const float*>(bias_.data()) + channel; }
  int64_t size() const { return layout_.size; }

 private:
  class Balancer;

  /// Offsets in the packed tensor. A panel's `offset` counts the columns before it.
  struct Layout {
    int64_t rows_in(size_t pass) const { return first_rows[pass + 1] - first_rows[pass]; }
    int64_t place_of(size_t pass, const PackedWeights::Panel& panel) const {
      return first_rows[pass] * width + rows_in(pass) * panel.offset;
    }

    std::vector<PackedWeights::Panel> panels;
    int64_t width = 0;
    std::vector<int64_t> first_rows{0};
    std::vector<int64_t> factors;
    int64_t column_sizes = 0;
    int64_t size = 0;
  };

  /// Where some rows of the weights went.
  struct Chunk {
    Range rows;
    size_t pass;
    int64_t first_row;     ///< In each of the pass's panels.
    int64_t first_factor;  ///< Of the pass's.
  };

  int64_t lanes_;
  int64_t inputs_;
  std::vector<Chunk> chunks_;
  Layout layout_;
  Tensor packed_;
  const float* data_;
  Tensor bias_;
};

/// How many steps a paired product takes for a chunk of this length.
inline int64_t steps_for(int64_t length) { return ceil_div(length, 3); }

}  // namespace tercel::cpu
