#pragma once

#include <vector>

#include "vision/recipe/other_inputs.h"

namespace tercel {

/// A model whose recipe is still being settled, for trying settings on a test picture. The recipe must outlive it.
class TrialModel {
 public:
  TrialModel(const Network& network, const Recipe::State& recipe, const TaskOptions& options);

  /// The outputs for the picture, as f32. Its size must suit the input. Of `scaling`, the geometry is ignored.
  std::vector<Tensor> run(const Frame& picture, const Preprocess& scaling) const;

 private:
  const Recipe::State& recipe_;
  OtherInputs other_inputs_;
  Model model_;
};

}  // namespace tercel
