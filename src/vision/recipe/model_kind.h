#pragma once

// Which task a model's outputs suit.

#include "vision/recipe/recipe_state.h"

namespace tercel {

/// The task that the trial's outputs suggest.
Task task_by_outputs(const Recipe::State& recipe);

/// The output that the settings name; or else a classifier's first floating one, or a filter's only picture.
size_t choose_output(const Recipe::State& recipe);

/// Throws if the model is of another kind than the recipe's task. `declared` is the task that its sources name.
void check_kind(const Recipe::State& recipe, std::optional<Task> declared);

/// Throws unless one picture's scores have one axis of classes.
void check_scores(const Recipe::State& recipe, const Shape& shape);

/// A filter's output in the trial. Throws unless it is a picture, a whole number of times as large as the input.
PicturePort filter_result(const Recipe::State& recipe);

}  // namespace tercel
