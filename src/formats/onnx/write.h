#pragma once

#include <string>

#include "formats/onnx/proto.h"

namespace tercel::onnx {

/// The contents of a file. A tensor that was made has its elements in `bytes`.
std::string write_model(const ModelProto& model);

}  // namespace tercel::onnx
