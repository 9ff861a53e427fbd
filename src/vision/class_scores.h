#pragma once

#include <vector>

#include "vision/recipe/settings.h"

namespace tercel {

/// What `automatic` comes to for these outputs of a classifier. Any other activation comes back as it is.
ScoreActivation settled(ScoreActivation activation, const std::vector<float>& outputs);

/// Makes scores of them.
void activate(std::vector<float>& outputs, ScoreActivation activation);

}  // namespace tercel
