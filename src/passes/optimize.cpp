#include "passes/optimize.h"

namespace tercel {

Graph optimize(const Graph& graph) { return graph; }

}  // namespace tercel
