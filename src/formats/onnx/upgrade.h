#pragma once

#include "formats/onnx/document.h"

namespace tercel::onnx {

/// The first operator set in which each channel can be quantised by a scale of its own.
inline constexpr int64_t kPerChannelOperatorSet = 13;

/// Restates a model of an earlier operator set in that one. `shapes` are those that some of its tensors had in a
/// run. Returns whether it was earlier. Throws if the model is older than operator set 7, or has functions.
bool upgrade(Document& document, const Shapes& shapes);

}  // namespace tercel::onnx
