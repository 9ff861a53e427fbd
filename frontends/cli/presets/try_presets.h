#pragma once

#include "commands/commands.h"

namespace tercel::cli {

/// Prints the presets in the order of their merit on the pictures of `arguments.sample_folder`, and saves the best if
/// that was asked for. Returns the exit status.
int try_presets(const Network& network, const ModelArguments& model, const InspectArguments& arguments);

}  // namespace tercel::cli
