#pragma once

#include "graph/graph.h"

namespace tercel::cpu {

/// Says the operators that have no tuned kernel of their own in terms of those that do.
Graph legalize(Graph graph);

}  // namespace tercel::cpu
