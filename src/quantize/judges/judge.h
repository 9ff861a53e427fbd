#pragma once

// docs/quantize.md explains each estimate.

#include "quantize/samples.h"
#include "tercel/quantizer.h"

namespace tercel::quantize {

struct Verdict {
  double agreement = 0;
  double loss = 0;
  /// The part of the loss that grows smoothly with the noise, so that few samples measure it, and that of several
  /// layers adds up.
  double drift = 0;
};

/// A model's outputs for each of some samples.
using Results = std::span<const std::vector<Tensor>>;

/// Estimates what a model's answers lose against the float model's, without knowing the right ones.
class Judge {
 public:
  /// Without a recipe, or with one whose outputs no task reads, it compares tensors. Throws if the float model's
  /// answers for the samples leave nothing to compare.
  static std::unique_ptr<Judge> of(const std::optional<Recipe>& recipe, std::span<const Sample> samples);

  virtual ~Judge() = default;

  virtual Answers answers() const = 0;
  virtual Verdict compare(std::span<const Sample> samples, Results results) const = 0;
};

}  // namespace tercel::quantize
