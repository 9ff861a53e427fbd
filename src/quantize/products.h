#pragma once

#include "graph/ops.h"
#include "quantize/part.h"

namespace tercel::quantize {

/// A node that multiplies a tensor by f32 weights: a Conv, ConvTranspose, Gemm or MatMul. Each is seen as a
/// convolution.
struct Product {
  int64_t outputs() const { return weights.shape()[0]; }
  /// Of each group.
  int64_t inputs() const { return weights.shape()[1]; }
  int64_t taps() const { return weights.shape()[2]; }
  int64_t depth() const { return inputs() * taps(); }
  bool is_depthwise() const { return groups > 1 && groups == outputs() && inputs() == 1; }

  std::string_view input() const { return node->inputs[0]; }
  std::string_view output() const { return node->outputs[0]; }
  std::span<const float> row(int64_t output) const {
    return weights.values<float>().subspan(output * depth(), depth());
  }
  int64_t group_of(int64_t output) const { return output / (outputs() / groups); }

  /// A tensor like `weights` as the node takes it.
  Tensor as_stored(const Tensor& like_weights) const;

  const NodeProto* node = nullptr;
  int axis = 1;  ///< Of the channels, in the input and in the output.
  int64_t groups = 1;
  Window rows;
  Window columns;
  Tensor weights;  ///< [outputs, inputs, taps].
  std::vector<float> bias;
  /// What the element-wise steps that follow make of the output, such as a sum and an activation. It may be the output.
  std::string_view activated;

  Shape stored_shape;
  int stored_axis = 0;  ///< Of the outputs. The inputs have the other of the first two.
};

/// Those that have integer kernels, in the graph's order. `index` is of the document's main graph.
std::vector<Product> find_products(const Document& document, const GraphIndex& index, const Shapes& shapes,
                                   const ModelOptions& options);

}  // namespace tercel::quantize
