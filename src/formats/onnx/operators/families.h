#pragma once

// Each file of this folder enters its operators with one of these.

#include "formats/onnx/operators.h"

namespace tercel::onnx {

void add_attention(OperatorTable& table);
void add_constant(OperatorTable& table);
void add_control_flow(OperatorTable& table);
void add_data_dependent(OperatorTable& table);
void add_elementwise(OperatorTable& table);
void add_indexing(OperatorTable& table);
void add_layers(OperatorTable& table);
void add_legacy(OperatorTable& table);
void add_linear_attention(OperatorTable& table);
void add_matrices(OperatorTable& table);
void add_microsoft_attention(OperatorTable& table);
void add_microsoft_fused(OperatorTable& table);
void add_microsoft_quantized(OperatorTable& table);
void add_mmdeploy(OperatorTable& table);
void add_packing(OperatorTable& table);
void add_quantized(OperatorTable& table);
void add_recurrent(OperatorTable& table);
void add_reductions(OperatorTable& table);
void add_resize(OperatorTable& table);
void add_sampling(OperatorTable& table);
void add_sequences(OperatorTable& table);
void add_shapes(OperatorTable& table);
void add_signal(OperatorTable& table);

}  // namespace tercel::onnx
