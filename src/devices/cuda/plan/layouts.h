#pragma once

#include "graph/graph.h"

namespace tercel::cuda {

/// Turns a convolution whose windows do not overlap into a matrix product and a copy, if it is transposed or has few
/// channels, as at the start of a vision transformer.
Graph patches_as_products(Graph graph);

/// Removes the reshapes and transposes that stand between a layer and the element-wise steps that could end it.
Graph fuse_across_layouts(Graph graph);

}  // namespace tercel::cuda
