#pragma once

#include "formats/onnx/proto.h"

namespace tercel::onnx {

/// Moves each node after those that it reads from, otherwise keeping their order, and fills in `outer_names`.
/// Subgraphs must have been through this already. Throws if there is a cycle, or a name is given to two values.
void order_nodes(GraphProto& graph);

}  // namespace tercel::onnx
