#pragma once

#include "graph/graph.h"

namespace tercel::cuda {

/// Quantised arithmetic as formulas in f32, where a sum is exact until it passes 2^24. Codes that are only dequantised
/// again never leave f32.
Graph expand_quantization(Graph graph);

}  // namespace tercel::cuda
