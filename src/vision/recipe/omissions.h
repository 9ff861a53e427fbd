#pragma once

// What a model's files ask for and Tercel does not do. Passing over it would give wrong results without a sign, so the
// model is refused, unless a source of more authority has stated the settings concerned.

#include <string>
#include <string_view>

#include "vision/recipe/statements.h"

namespace tercel {

/// The settings that state the scaling. Any one of them also stands in for a file that cannot be read at all.
inline constexpr std::string_view kScalingSettings = "preset divisor mean std";

/// Notes the omission, unless one of `remedies`, which are names of settings with spaces between, has been stated.
void omit(Statements& statements, std::string_view remedies, std::string reason);

/// Throws for the omissions that bear on the task, naming the settings that would do in their place.
void refuse_omissions(const Statements& statements, Task task);

}  // namespace tercel
