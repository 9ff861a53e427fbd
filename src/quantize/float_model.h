#pragma once

#include "quantize/graph_index.h"
#include "tercel/network.h"

namespace tercel::quantize {

/// Reads the file of `network` for changing, in f32 and without what no output needs. Throws unless it is a float ONNX
/// model.
Document read_float_model(const Network& network, const std::filesystem::path& path);

}  // namespace tercel::quantize
