#pragma once

// Where a difference that is harmless as a rule would be magnified by what follows. Each result has a flag for each
// value.

#include <vector>

#include "graph/graph.h"

namespace tercel {

/// The values whose last bit may decide a cast to integers, a rounding or a comparison. The arithmetic that makes them
/// has to be done as it is written: `x * 3 / 3` may lie just under `x`.
std::vector<bool> find_exact_values(const Graph& graph);

/// The values that must be computed with denormals, which are otherwise as good as zero.
std::vector<bool> find_denormal_values(const Graph& graph);

}  // namespace tercel
