#include "formats/onnx/operators.h"

#include "formats/onnx/operators/families.h"

namespace tercel::onnx {

const OperatorTable& operators() {
  static const OperatorTable all = [] {
    OperatorTable table;
    add_attention(table);
    add_constant(table);
    add_control_flow(table);
    add_data_dependent(table);
    add_elementwise(table);
    add_indexing(table);
    add_layers(table);
    add_legacy(table);
    add_linear_attention(table);
    add_matrices(table);
    add_microsoft_attention(table);
    add_microsoft_fused(table);
    add_microsoft_quantized(table);
    add_mmdeploy(table);
    add_packing(table);
    add_quantized(table);
    add_recurrent(table);
    add_reductions(table);
    add_resize(table);
    add_sampling(table);
    add_sequences(table);
    add_shapes(table);
    add_signal(table);
    return table;
  }();
  return all;
}

}  // namespace tercel::onnx
