#pragma once

#include "graph/graph.h"

namespace tercel {

/// Applies the rewrites that hold on every device. The result has the same inputs and outputs.
Graph optimize(Graph graph);

}  // namespace tercel
