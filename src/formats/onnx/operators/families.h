#pragma once

// Each file of this folder enters its operators with one of these.

#include "formats/onnx/operators.h"

namespace tercel::onnx {

void add_elementwise(OperatorTable& table);
void add_layers(OperatorTable& table);
void add_reductions(OperatorTable& table);
void add_resize(OperatorTable& table);
void add_shapes(OperatorTable& table);

}  // namespace tercel::onnx
