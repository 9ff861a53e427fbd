#pragma once

#include <span>
#include <vector>

#include "devices/cpu/image.h"
#include "frames/taps.h"

namespace tercel::cpu {

/// The taps of consecutive places along an axis.
class TapTable {
 public:
  void assign(const AxisFit& axis, Range places);
  /// To whole multiples of 1 / `scale`.
  void round_weights(double scale);

  int64_t size() const { return std::ssize(firsts_); }
  int first(int64_t index) const { return firsts_[index]; }
  std::span<const double> weights(int64_t index) const {
    return std::span(weights_).subspan(starts_[index], starts_[index + 1] - starts_[index]);
  }
  /// The most taps that a place has, and the frame's pixels that any of them reads.
  int widest() const { return widest_; }
  Range reach() const { return reach_; }

  /// Of a tap, which may be past the last one of its place, for a place that may be past the last one too.
  double weight_or_zero(int64_t index, int64_t tap) const {
    return index < size() && tap < std::ssize(weights(index)) ? weights(index)[tap] : 0;
  }

  /// The pixel of each tap, as [group][place][tap]. A tap or a place past the last repeats it.
  void list_pixels(int64_t groups, int64_t places, int group_taps, std::vector<int>& pixels) const;

  /// Each pixel of `reach()` once, and the last again up to `count`.
  void list_reach(int64_t count, std::vector<int>& pixels) const;

 private:
  std::vector<int> firsts_;
  std::vector<size_t> starts_;
  std::vector<double> weights_;
  int widest_ = 0;
  Range reach_;
  Taps found_;
};

}  // namespace tercel::cpu
