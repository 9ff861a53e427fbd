#pragma once

#include <algorithm>
#include <map>
#include <span>
#include <vector>

#include "tercel/tensor.h"

namespace tercel::quantize {

/// It always holds 0.
struct Range {
  float low = 0;
  float high = 0;

  float size() const { return high - low; }
};

inline Range widest_of(std::span<const Range> ranges) {
  return {std::ranges::min(ranges, {}, &Range::low).low, std::ranges::max(ranges, {}, &Range::high).high};
}

/// The range that each channel of a tensor needs, from any number of samples.
///
/// A few samples that are far larger than the rest, or not finite, do not count. Yet a later one may well pass all the
/// others, above all in a channel that stands for one kind of object. So ranges get the headroom that would have served
/// best if each channel's record had not been seen.
class RunningRanges {
 public:
  void add(const Tensor& tensor, int axis);

  /// Empty if most samples were not finite, or all were zeros.
  std::vector<Range> ranges() const;

  /// How far from 0 a channel went on one side, in the two samples in which it went furthest.
  struct Record {
    void add(float reach) {
      second = std::max(second, std::min(first, reach));
      first = std::max(first, reach);
    }

    float first = 0;
    float second = 0;
  };

 private:
  struct Octave {
    void add(const Octave& other);

    int64_t samples = 0;
    std::vector<Record> below;
    std::vector<Record> above;
    Record whole_below;
    Record whole_above;
  };

  /// By the exponent of the sample's largest magnitude.
  std::map<int, Octave> octaves_;
  int64_t samples_ = 0;
  int64_t pixels_ = 1;
};

}  // namespace tercel::quantize
