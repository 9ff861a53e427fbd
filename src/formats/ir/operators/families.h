#pragma once

#include "formats/ir/operators.h"

namespace tercel::ir {

/// An input that has an entry for each of some axes.
inline Dims dims_of(const NodeLowering& node, size_t index) { return to_dims(node.integers(index)); }

void add_control_flow(OperatorTable& table);
void add_data_dependent(OperatorTable& table);
void add_decoders(OperatorTable& table);
void add_detection_output(OperatorTable& table);
void add_elementwise(OperatorTable& table);
void add_indexing(OperatorTable& table);
void add_linear(OperatorTable& table);
void add_movement(OperatorTable& table);
void add_priors(OperatorTable& table);
void add_recurrent(OperatorTable& table);
void add_reductions(OperatorTable& table);
void add_sampling(OperatorTable& table);
void add_shapes(OperatorTable& table);
void add_windows(OperatorTable& table);

}  // namespace tercel::ir
