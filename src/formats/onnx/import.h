#pragma once

#include <string_view>

#include "formats/onnx/tensors.h"
#include "formats/source.h"

namespace tercel::onnx {

/// Reads a model's bytes. Functions are inlined and subgraphs closed, and names end here.
SourceModel import_model(std::string_view bytes, TensorReader& tensors);

}  // namespace tercel::onnx
