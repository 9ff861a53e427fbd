#pragma once

// Which decoder reads a detector's outputs, and what to say if none does.

#include <string>

#include "vision/recipe/recipe_state.h"

namespace tercel {

/// The family of the model: that of the decoder that its settings name, or else the only one that its outputs suggest.
/// Null if there is neither. Throws if the named decoder cannot read the outputs.
const DecoderKind* family_of(const Network& network, const Recipe::State& recipe, const TaskOptions& options);

/// Says what the outputs are, and which decoders fit them. It runs the model if that can rule any out.
std::string why_no_decoder(const Network& network, const Recipe::State& recipe, const TaskOptions& options);

}  // namespace tercel
