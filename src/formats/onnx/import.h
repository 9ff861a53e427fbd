#pragma once

#include <string_view>

#include "formats/onnx/tensors.h"
#include "lowering/source.h"
#include "tercel/operators.h"

namespace tercel::onnx {

/// Reads a model's bytes. Functions are inlined and subgraphs closed, and names end here.
SourceModel import_model(std::string_view bytes, TensorReader& tensors, const Operators& added);

}  // namespace tercel::onnx
