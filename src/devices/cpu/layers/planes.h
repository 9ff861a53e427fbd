#pragma once

#include <vector>

#include "devices/cpu/layers/layer.h"

namespace tercel::cpu {

/// A block of a window's input, copied into planes with its padding. Each channel has a plane for each phase of the
/// strides, so whatever a tap reads for neighbouring results is adjacent.
class Planes {
 public:
  /// For `channels` of the input of `value` at a time, and at most `most_columns` of its result.
  Planes(const Value& value, const Window& rows, const Window& columns, int64_t channels, int64_t most_columns,
         const Kernels& kernels);

  /// The largest part of the result that one copy serves.
  const Extent& block() const { return block_; }
  /// From one of a plane's rows to the next.
  int64_t pitch() const { return pitch_; }
  /// From one channel's planes to the next's.
  int64_t channel_stride() const { return plane_floats_; }
  int64_t floats() const { return phases() * channels_ * plane_floats_ + kWidestVector; }
  /// Where the taps of the first channels lie, for the block's first pixel.
  std::vector<std::int32_t> offsets(int64_t channels) const;

  /// Copies what `block` of the result reads in `block.channels` of the input.
  void fill(const Box& block, const Image& input, float padding, float* planes) const;

 private:
  /// Rows or columns. The input's place `unit * stride + phase` is in that phase's plane.
  struct Axis {
    /// Of the first tap of the first result.
    int64_t first_unit() const { return -ceil_div(window.before, window.stride); }
    /// A tap's place, from the start of that unit.
    int64_t place_of(int64_t tap) const { return tap * window.dilation - window.before - first_unit() * window.stride; }
    int64_t margin() const { return place_of(window.size - 1) / window.stride; }
    /// Those that `results` read in a phase, and that are not padding.
    Range units(Range results, int64_t phase) const;
    bool is_padded(Range results) const {
      return reach_of(window, results).within({0, length}) != reach_of(window, results);
    }

    Window window;
    int64_t length;
  };

  int64_t phases() const { return rows_.window.stride * columns_.window.stride; }
  /// `from` has the rows of one phase, and `to` their units.
  void fill_columns(const Image& from, const Image& to, Range rows, Range results, int64_t channels) const;

  const Kernels& kernels_;
  Axis rows_;
  Axis columns_;
  int64_t channels_;
  Extent block_;
  int64_t pitch_;
  int64_t plane_floats_;
};

}  // namespace tercel::cpu
