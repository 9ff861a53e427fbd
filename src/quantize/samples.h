#pragma once

#include <random>

#include "quantize/part.h"
#include "tercel/preprocess.h"

namespace tercel::quantize {

struct Sample {
  Tensors inputs;
  FrameMapping mapping;  ///< If it is a picture.
  /// The float model's outputs, once they are needed.
  std::vector<Tensor> expected;
};

/// An even choice among any number of samples.
class Reservoir {
 public:
  explicit Reservoir(size_t capacity) : capacity_(capacity) {}

  void add(const Sample& sample) {
    const size_t place = ++seen_ <= capacity_ ? samples_.size() : random_() % seen_;
    if (place == samples_.size() && place < capacity_) return samples_.push_back(sample);
    if (place < capacity_) samples_[place] = sample;
  }

  std::span<Sample> samples() { return samples_; }

 private:
  size_t capacity_;
  size_t seen_ = 0;
  std::vector<Sample> samples_;
  std::minstd_rand random_;
};

/// Is told how much of a stage is done, from 0 to 1.
using Progress = FunctionRef<void(double done)>;

inline double share_done(size_t done, size_t all) { return static_cast<double>(done) / static_cast<double>(all); }

}  // namespace tercel::quantize
