#pragma once

#include <vector>

#include "vision/recipe/recipe_state.h"

namespace tercel {

/// One of a filter's picture inputs, and how a whole frame is prepared for it.
struct FilterInput {
  PicturePort port;
  Preprocess prepare;
  int64_t scale = 1;

  Tensor whole(const Frame& frame) const;
};

/// The frame's, and then its enlargements'.
std::vector<FilterInput> inputs_of(const Recipe::State& recipe);

}  // namespace tercel
