#pragma once

#include <random>

#include "quantize/part.h"
#include "tercel/preprocess.h"

namespace tercel::quantize {

struct Sample {
  Tensors inputs;
  FrameMapping mapping;  ///< If it is a picture.
  /// The float model's outputs, if it is for checking on.
  std::vector<Tensor> expected;
};

/// An even choice among any number of samples.
class Reservoir {
 public:
  explicit Reservoir(size_t capacity) : capacity_(capacity) {}

  void limit(size_t capacity) {
    capacity_ = std::min(capacity_, capacity);
    while (samples_.size() > capacity_)
      samples_.erase(samples_.begin() + static_cast<std::ptrdiff_t>(random_() % samples_.size()));
  }

  /// `weight` is how many samples this one stands for.
  void add(const Sample& sample, double weight) {
    seen_ += weight;
    if (samples_.size() < capacity_) return samples_.push_back(sample);
    const double chance = static_cast<double>(capacity_) * weight / seen_;
    if (std::uniform_real_distribution()(random_) < chance) samples_[random_() % capacity_] = sample;
  }

  std::span<const Sample> samples() const { return samples_; }

 private:
  size_t capacity_;
  double seen_ = 0;
  std::vector<Sample> samples_;
  std::minstd_rand random_;
};

}  // namespace tercel::quantize
