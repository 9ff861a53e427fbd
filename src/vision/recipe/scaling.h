#pragma once

// How pixels are scaled is stated or proven, and never guessed: a wrong scaling gives wrong answers and no error.

#include "vision/recipe/recipe_state.h"
#include "vision/recipe/statements.h"

namespace tercel {

/// Completes the scaling and the order of channels, and for a filter the scaling of its output. Throws, with the
/// choices, unless they are stated or a check settles them.
void settle_scaling(const Network& network, const Recipe::State& recipe, const TaskOptions& options,
                    Statements& statements);

}  // namespace tercel
