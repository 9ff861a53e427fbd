#pragma once

#include <vector>

#include "devices/cpu/layers/packed_weights.h"

namespace tercel::cpu {

/// Whether each weight of a convolution of codes, less its zero point, is sure to fit a signed byte.
bool has_symmetric_weights(const Value& conv);

/// Bytes if the weights fit them and the processor multiplies them, or else halves.
const DotKernels& dots_for(const Value& conv, const Kernels& kernels);

/// The same for a dense one, whose weights may be small enough for a quicker way.
const DotKernels& dense_dots_for(const Value& conv, const Kernels& kernels);

inline std::string_view arithmetic_of(const DotKernels& dots) { return dots.depth == 4 ? "i8" : "i16"; }

/// Asks for the one zero point of a convolution's input.
inline void read_zero_point(LayerSite& site) {
  site.read(2, {site.value().dim(0), 1, 1, 1}, LayerSite::Channels::adjacent);
}

inline int zero_point_in(const Image& operand) { return static_cast<int>(*operand.at(0, 0, 0)); }

/// Adds up the weights in each column of a panel with `rows` rows of words.
void sum_columns(const DotKernels& dots, const std::int32_t* panel, int64_t rows, int64_t width, std::int32_t* sums);

/// Sums go to the element-wise steps in tiles of at most this many channels, which make a cache line of codes.
inline constexpr int64_t kTileWidth = 64;

/// Takes the leading `panels` that fit a tile of this width.
std::span<const PackedWeights::Panel> take_tile(std::span<const PackedWeights::Panel>& panels, int64_t width);
inline Range outputs_of(std::span<const PackedWeights::Panel> panels) {
  return {panels.front().outputs.begin, panels.back().outputs.end};
}
/// With padding.
inline int64_t width_of(std::span<const PackedWeights::Panel> panels) {
  return panels.back().outputs.begin - panels.front().outputs.begin + panels.back().width;
}

/// Reads the weights of a convolution of codes, less their zero points.
class CodeReader {
 public:
  CodeReader(const Value& weights, const Value& zeros, const Kernels& kernels);

  /// Writes a row for each of `outputs`, with a pixel for each tap. The elements are those of `dots`.
  void read(Range outputs, const DotKernels& dots, const Image& to) const;

 private:
  const Kernels& kernels_;
  Tensor codes_;
  Tensor zeros_;
  Image weights_;  ///< Laid out as `read` writes them.
  int64_t taps_;
  int64_t inputs_;
};

/// The weights of a dense convolution of codes, packed as one array in the order in which they are used. Each panel has
/// a row with the sums of its columns, and then a row for each word of a window.
class IntegerWeights {
 public:
  using Panel = PackedWeights::Panel;

  /// Each `run` of a window's elements starts a new word.
  IntegerWeights(const LayerSite& site, const Grouping& grouping, const DotKernels& dots, int64_t run);

  std::span<const Panel> panels() const { return panels_; }
  const std::int32_t* column_sums(const Panel& panel) const { return words_.data() + panel.offset; }
  const std::int32_t* of(const Panel& panel) const { return column_sums(panel) + panel.width; }
  /// The panel that follows, for fetching ahead.
  std::span<const std::int32_t> after(const Panel& panel) const;
  int64_t size() const { return std::ssize(words_); }

 private:
  int64_t rows_;
  std::vector<Panel> panels_;
  Tensor packed_;
  std::span<const std::int32_t> words_;
};

}  // namespace tercel::cpu
