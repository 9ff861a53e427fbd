#pragma once

#include <vector>

#include "devices/cpu/kernels/kernels.h"
#include "graph/graph.h"
#include "passes/fusion.h"

namespace tercel::cpu {

/// Where a run looks for outliers, and which layers then change to direct sums.
///
/// Only data that has not yet been through a product is looked at, and only if it reaches a layer that an outlier would
/// harm. That is an input itself, or what a cast, a shift or a function such as 1/x makes of it. It is small beside the
/// layers' results, and it is where a sensor's marks for missing values come in.
class OutlierPlan {
 public:
  OutlierPlan(const Graph& graph, const Fusion& fusion, const Kernels& kernels);

  /// The size of the batch. Each image gets its own verdict, so that it has the same results beside any others.
  int64_t images() const { return images_; }

  bool looks_at(Graph::Id id) const { return looks_[id]; }
  /// Whether no product lies between the inputs and the value.
  bool is_raw(Graph::Id id) const { return distances_[id] != Distance::deep; }
  bool is_harmed(Graph::Id id) const { return harmed_[id]; }
  /// Whether the value's elements are an equal run for each image.
  bool keeps_images_apart(Graph::Id id) const { return images_ > 1 && separate_[id]; }

 private:
  /// How far a value is from the inputs.
  enum class Distance {
    levels,  ///< It is bytes or a frame, perhaps shifted and scaled.
    linear,  ///< It has outliers only if they do.
    raw,     ///< No product has come between.
    deep,    ///< A product has, or codes, which have no outliers.
  };

  static std::vector<Distance> distances_in(const Graph& graph);

  int64_t images_ = 1;
  std::vector<Distance> distances_;
  std::vector<bool> looks_;
  std::vector<bool> harmed_;
  std::vector<bool> separate_;
};

}  // namespace tercel::cpu
