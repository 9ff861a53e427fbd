#pragma once

#include <string_view>

#include "formats/onnx/tensors.h"
#include "formats/source.h"

namespace tercel::onnx {

/// On a node with subgraphs, how many of its last inputs, and of each subgraph's, are outer values that they read.
inline constexpr std::string_view kCapturesAttribute = "tercel.captures";

/// Reads a model's bytes. Functions are inlined and subgraphs closed, and names end here.
SourceModel import_model(std::string_view bytes, TensorReader& tensors);

}  // namespace tercel::onnx
