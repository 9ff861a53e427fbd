#include "quantize/products.h"

#include <cmath>
#include <set>

#include "base/elements.h"
#include "graph/build.h"
#include "reference/reference.h"

namespace tercel::quantize {
namespace {

using onnx::attribute_or;

/// `tensor` in `shape`, with its first two axes swapped if `swaps`.
Tensor rearranged(const Tensor& tensor, bool swaps, const Shape& shape) {
  const Value whole = weight(tensor);
  return reference::evaluate(reshape(swaps ? swap_axes(whole, 0, 1) : whole, shape));
}

/// Of one of a convolution's last two axes, counted from the end.
Window window_on(const NodeProto& node, const Shape& weights, int from_end) {
  if (weights.rank() - from_end < 2) return {};
  const auto entry = [&](std::string_view name) {
    const auto list = attribute_or<std::vector<int64_t>>(node, name, {});
    return std::ssize(list) >= from_end ? list[list.size() - from_end] : 1;
  };
  return {weights[-from_end], entry("strides"), entry("dilations")};
}

bool has_integer_kernel(const Product& product) {
  const NodeProto& node = *product.node;
  const int rank = product.stored_shape.rank();
  if (node.op == "MatMul") return rank == 2;
  if (node.op == "Gemm") {
    return attribute_or<int64_t>(node, "transA", 0) == 0 && attribute_or<double>(node, "alpha", 1) == 1 &&
           attribute_or<double>(node, "beta", 1) == 1;
  }
  const auto unfolds = [](const Window& window) { return window.size % window.stride == 0 && window.dilation == 1; };
  return rank <= 4 && (node.op == "Conv" || (product.groups == 1 && unfolds(product.rows) && unfolds(product.columns)));
}

bool all_finite(std::span<const float> numbers) {
  return std::ranges::all_of(numbers, [](float number) { return std::isfinite(number); });
}

std::optional<Product> as_product(const NodeProto& node, const Shape& input, const Tensor& weights,
                                  const Tensor& bias) {
  const Shape& shape = weights.shape();
  if (weights.dtype() != DType::f32 || weights.empty() || shape.rank() < 2 || input.elements() == 0)
    return std::nullopt;
  const bool has_outputs_first = node.op == "Conv" || attribute_or<int64_t>(node, "transB", 0) != 0;
  Product product{.node = &node,
                  .axis = node.op == "MatMul" ? input.rank() - 1 : 1,
                  .groups = attribute_or<int64_t>(node, "group", 1),
                  .rows = window_on(node, shape, 2),
                  .columns = window_on(node, shape, 1),
                  .stored_shape = shape,
                  .stored_axis = has_outputs_first ? 0 : 1};
  const int64_t outputs = shape[product.stored_axis];
  const bool has_plain_bias =
      bias.empty() || (bias.elements() == outputs && bias.shape().rank() > 0 && bias.shape()[-1] == outputs);
  if (!has_integer_kernel(product) || !has_plain_bias) return std::nullopt;

  product.weights = rearranged(weights, !has_outputs_first,
                               {outputs, shape[1 - product.stored_axis], product.rows.size * product.columns.size});
  product.bias = bias.empty() ? std::vector<float>(outputs) : to_vector<float>(bias);
  return all_finite(product.weights.values<float>()) && all_finite(product.bias) ? std::optional(product)
                                                                                 : std::nullopt;
}

std::string_view after_activation(const NodeProto& product, const GraphIndex& index, const Shapes& shapes) {
  constexpr size_t kMaxSteps = 12;
  std::string_view last = product.outputs[0];
  const Shape& shape = shapes.at(last);
  Names made{last};
  const auto is_at_hand = [&](std::string_view name) {
    return index.is_constant(name) || index.writer(name) < &product || std::ranges::count(made, name) > 0;
  };
  const auto readers = index.readers(last);
  for (std::set<const NodeProto*> waiting(readers.begin(), readers.end());
       !waiting.empty() && made.size() < kMaxSteps;) {
    const NodeProto& node = *waiting.extract(waiting.begin()).value();
    const bool is_step =
        is_one_of(node, {"Add", "BatchNormalization", "Clip", "Div", "Elu", "Erf", "Gelu", "HardSigmoid", "HardSwish",
                         "LeakyRelu", "Mish", "Mul", "PRelu", "Relu", "Sigmoid", "Softplus", "Sub", "Tanh"});
    if (!is_step || shapes.at(node.outputs[0]) != shape || !std::ranges::all_of(node.inputs, is_at_hand)) break;
    made.push_back(node.outputs[0]);
    if (waiting.empty()) last = made.back();
    waiting.insert(index.readers(made.back()).begin(), index.readers(made.back()).end());
  }
  return last;
}

}  // namespace

Tensor Product::as_stored(const Tensor& like_weights) const {
  return rearranged(like_weights, stored_axis == 1, stored_shape);
}

std::vector<Product> find_products(const Document& document, const GraphIndex& index, const Shapes& shapes,
                                   const ModelOptions& options) {
  std::vector<Product> products;
  for (const NodeProto& node : index.nodes()) {
    if (!is_one_of(node, {"Conv", "ConvTranspose", "Gemm", "MatMul"}) || !shapes.contains(node.inputs[0])) continue;
    const bool has_bias = node.inputs.size() > 2 && !node.inputs[2].empty();
    if (!index.is_constant(node.inputs[1]) || (has_bias && !index.is_constant(node.inputs[2]))) continue;
    const Tensor bias = has_bias ? constant_named(node.inputs[2], document, options) : Tensor();
    std::optional product =
        as_product(node, shapes.at(node.inputs[0]), constant_named(node.inputs[1], document, options), bias);
    if (product) products.emplace_back(*std::move(product)).activated = after_activation(node, index, shapes);
  }
  return products;
}

}  // namespace tercel::quantize
