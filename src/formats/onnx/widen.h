#pragma once

#include "formats/onnx/document.h"

namespace tercel::onnx {

/// Has a model compute in f32 wherever it has f16 or bf16. Its inputs and outputs keep their types.
void widen_halves(Document& document);

}  // namespace tercel::onnx
