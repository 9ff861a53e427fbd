#pragma once

// Selections whose size depends on the data. They run on host tensors, between two stages.

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "graph/value.h"

namespace tercel::compose {

/// The i64 coordinates of the elements that are not zero, as [rank, count].
Tensor nonzero(const Tensor& x);

/// The distinct slices of a tensor along one axis. All NaNs count as one value, the largest.
struct Distinct {
  Tensor slices;
  std::vector<int64_t> first;    ///< For each distinct slice, where it first occurs.
  std::vector<int64_t> counts;   ///< For each distinct slice, how often it occurs.
  std::vector<int64_t> inverse;  ///< For each slice, which of the distinct ones it is.
};

/// In ascending order if `sorted`, and otherwise in the order of their first occurrence. `x` is a constant.
Distinct distinct_slices(const Value& x, int64_t axis, bool sorted);

/// An upright rectangle: the lowest and the highest coordinate on each of two axes.
struct Box {
  std::array<float, 2> low;
  std::array<float, 2> high;

  /// From the two coordinates of one corner, then those of the opposite one.
  static Box from_corners(const float* numbers);
  /// From the two coordinates of the centre, then the two sizes.
  static Box from_centre(const float* numbers);

  float area() const { return (high[0] - low[0]) * (high[1] - low[1]); }
};

/// 0 for boxes that do not overlap, or have no area.
float intersection_over_union(const Box& a, const Box& b);

struct Suppression {
  int64_t max_boxes = 0;
  float max_overlap = 0;                 ///< A box that overlaps a better one by more than this is dropped.
  std::optional<float> score_threshold;  ///< So is one that scores no more than this.
};

/// Greedy non-maximum suppression: the indices of the boxes that remain, best first. `scores` has one for each box.
std::vector<int64_t> suppress(std::span<const Box> boxes, std::span<const float> scores, const Suppression& rule);

using BoxReader = Box (*)(const float* numbers);

struct Selected {
  int64_t image;
  int64_t label;
  int64_t box;
  float score;
};

/// `suppress` for each image and label in turn. `boxes` is [images, count, 4], and `scores` is [images, labels, count].
std::vector<Selected> select_boxes(const Tensor& boxes, const Tensor& scores, BoxReader read_box,
                                   const Suppression& rule);

}  // namespace tercel::compose
