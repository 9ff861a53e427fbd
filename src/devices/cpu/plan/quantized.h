#pragma once

#include "graph/graph.h"

namespace tercel::cpu {

/// Rewrites a quantised graph so that its tensors stay u8 codes wherever a layer can take them so.
Graph keep_codes(Graph graph);

}  // namespace tercel::cpu
