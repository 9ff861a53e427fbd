#pragma once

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

/// Estimates what a model's answers lose against the float model's, without knowing the right ones.
class Judge {
 public:
  /// Without a recipe, or with one whose outputs no task reads, it compares tensors.
  static std::unique_ptr<Judge> of(const std::optional<Recipe>& recipe);

  virtual ~Judge() = default;

  virtual Answers answers() const = 0;

  /// Throws if the float model's answers for these samples leave nothing to compare.
  virtual void check(std::span<const Sample> /*samples*/) const {}

  /// `outputs` gives the other model's for each sample in turn.
  virtual Verdict compare(std::span<const Sample> samples,
                          FunctionRef<std::vector<Tensor>(const Sample&)> outputs) const = 0;
};

}  // namespace tercel::quantize
