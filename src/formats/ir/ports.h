#pragma once

#include <vector>

#include "formats/ir/topology.h"

namespace tercel::ir {

/// What a <port> says of its tensor, which is only a hint.
Shape declared_shape(Element port);
DType declared_dtype(Element port);

/// Ports go by one of their tensor's names, or else by that of the layer that writes it.
std::vector<Port> declared_inputs(const Topology& topology, int64_t ir_version);
std::vector<Port> declared_outputs(const Topology& topology, int64_t ir_version);

/// The name that an edge would have as a port.
std::string tensor_name(const Topology& topology, EdgeId edge);

/// Each edge's own names, and then the names that edges have from their layers.
std::vector<std::pair<std::string, EdgeId>> tensor_names(const Topology& topology);

}  // namespace tercel::ir
