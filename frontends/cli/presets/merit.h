#pragma once

// How well a model does on sample pictures under one preset.

#include <compare>
#include <functional>

#include "presets/samples.h"
#include "tercel/classifier.h"
#include "tercel/detector.h"

namespace tercel::cli {

/// Both are means over the pictures, and more is better.
struct Merit {
  /// With classes: the share of pictures whose best answer has theirs. Without: 0.
  double right = 0;

  /// With classes: the best score that theirs gets. Without: how sure the model is of the same answer for a picture
  /// and for its middle. Confidence alone would mislead, since pixels that are too large make a model sure of anything.
  double score = 0;

  friend auto operator<=>(const Merit&, const Merit&) = default;
};

/// The samples either all have classes, or none has.
Merit merit_of(const Classifier& classify, const std::vector<Sample>& samples);
Merit merit_of(const Detector& detect, const std::vector<Sample>& samples);

}  // namespace tercel::cli
