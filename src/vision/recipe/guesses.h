#pragma once

// What stands in for the parts of a recipe that nobody states.

#include <optional>

#include "vision/recipe/recipe_state.h"
#include "vision/recipe/statements.h"

namespace tercel {

/// The side that most models of a task were trained on.
int usual_side(std::optional<Task> task);

/// The task that the trial's outputs suggest.
Task task_by_outputs(const Recipe::State& recipe);

/// Adds guesses and defaults, and takes back what another library's files say against the model's input.
/// The recipe needs its task and its trial. Throws if a size that was written for Tercel does not fit the input.
void guess_the_rest(const Network& network, const Recipe::State& recipe, Statements& statements);

}  // namespace tercel
