#pragma once

#include "quantize/bias_correction.h"
#include "quantize/judges/judge.h"

namespace tercel::quantize {

struct Attempt {
  Choice choice;
  Document document;
  Verdict verdict;
};

/// Looks for the quickest choice of groups that keeps the loss within a bound.
struct Search {
  /// The groups that are worth quantising at all.
  Choice first_choice() const;

  /// If no choice meets the bound, this is the last one that was tried.
  Attempt run() const;

  const Document& original;
  std::span<const GroupScheme> schemes;
  const BiasCorrection& correction;
  const Judge& judge;
  std::span<const Sample> for_checking;
  double max_loss;
  const ModelOptions& options;
  FunctionRef<void(std::string_view stage, double done)> progress;

 private:
  Verdict verdict_on(const Document& document, std::span<const Sample> samples, std::string_view stage = {}) const;
  Attempt make(const Choice& choice) const;
  std::vector<double> drifts_of(const Choice& choice) const;
};

}  // namespace tercel::quantize
