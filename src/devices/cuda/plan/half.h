#pragma once

#include "graph/graph.h"

namespace tercel::cuda {

/// Has convolutions and matrix products take and give f16, and keeps what follows them in f16 where the range allows.
/// The graph's inputs and outputs keep their types.
Graph in_half_precision(Graph graph);

}  // namespace tercel::cuda
