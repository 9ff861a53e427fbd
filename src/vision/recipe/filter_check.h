#pragma once

// Finds how a filter's pixels are scaled, by what it does to a test picture.

#include "vision/recipe/recipe_state.h"
#include "vision/recipe/statements.h"

namespace tercel {

/// States the scaling of the input and the output if the model restores a damaged picture under one of the usual ones,
/// as an upscaler or a denoiser does. Returns whether it did.
bool prove_filter_scaling(const Network& network, const Recipe::State& recipe, const TaskOptions& options,
                          Statements& statements);

/// For a stated input, states the output's scaling if the result is then like the picture. Otherwise the output is
/// scaled as the input is. Throws if that makes the result black or white, or if the model gives only the noise.
void settle_output_scaling(const Network& network, const Recipe::State& recipe, const TaskOptions& options,
                           Statements& statements);

}  // namespace tercel
