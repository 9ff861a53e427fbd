#pragma once

#include <climits>
#include <cmath>
#include <memory>
#include <optional>
#include <vector>

#include "base/team.h"
#include "devices/cpu/layers/layer.h"
#include "tercel/request.h"

namespace tercel::cpu {

/// Which images of a run's batch have been found to have outliers.
class Outliers {
 public:
  void reset(int64_t images) {
    any_ = false;
    by_image_.assign(images, false);
  }
  void note(int64_t image) { by_image_[image] = any_ = true; }
  void note_all() { by_image_.assign(by_image_.size(), any_ = true); }

  bool any() const { return any_; }
  bool in(int64_t image) const { return by_image_[image]; }

 private:
  bool any_ = false;
  std::vector<bool> by_image_;
};

/// What steps work with during one run.
struct Run {
  std::span<std::byte* const> buffers;
  Team& team;
  float* scratch;
  int64_t scratch_floats;        ///< For each member of the team.
  std::vector<Tensor>& tensors;  ///< Room for a reference kernel's operands.
  Outliers& outliers;

  float* scratch_of(int member) const { return scratch + member * scratch_floats; }
};

/// How many threads should share work that takes as long as `cost` vector instructions. Each has to be started and
/// waited for, so the best number grows with the root of the work.
inline int threads_worth(double cost) {
  constexpr double kCostOfThread = 1500;
  return static_cast<int>(std::clamp<double>(std::sqrt(cost / kCostOfThread), 1, INT_MAX));
}

/// A part of a plan that ends before the next begins.
class Step {
 public:
  virtual ~Step() = default;

  virtual void run(const Run& run) const = 0;
  /// All but the time.
  virtual StepProfile describe() const = 0;
  /// Each buffer that it reads or writes.
  virtual std::vector<BufferId> buffers() const = 0;
  /// Operands that could lie where the result does, if no later step reads them. The result is the first of `buffers`.
  virtual std::vector<BufferId> spent_buffers() const { return {}; }
  virtual int64_t scratch_floats() const { return 0; }
  /// Of the work that threads can share, in vector instructions.
  virtual double cost() const { return 0; }
};

/// A layer, and where its images are.
struct PlacedLayer {
  std::unique_ptr<const Layer> layer;
  std::vector<Images> operands;
  Images result;
  std::string_view origin;
  Shape shape;
  /// If outliers would harm the layer: how many of the result's pixels in a row belong to each image of the run's
  /// batch, or 0 if it mixes them.
  std::optional<int64_t> pixels_per_image;
  bool keeps_denormals = false;

  /// Computes a box of the result's image number `index`, by the method that the run's data calls for.
  void compute(const Outliers& outliers, int64_t index, const Box& box, std::span<const Image> inputs,
               const Image& output, float* scratch) const;
  double cost() const { return layer->traits().cost * static_cast<double>(result.batch.elements()); }
  StepProfile describe() const;
  std::vector<BufferId> spent_buffers() const;
};

/// Shares out one layer's result among the threads.
std::unique_ptr<Step> make_layer_step(PlacedLayer layer);

/// Computes `value` by its reference kernel. The views are dense.
std::unique_ptr<Step> make_reference_step(const Value& value, std::span<const View> operands, const View& result);

}  // namespace tercel::cpu
