// The fused operators that ONNX Runtime's optimiser writes. They are taken apart, and each device fuses in its own way.

#include "formats/onnx/operators/delegate.h"
#include "formats/onnx/operators/families.h"
#include "lowering/compose/arithmetic.h"
#include "lowering/compose/layout.h"
#include "lowering/compose/quantization.h"

namespace tercel::onnx {
namespace {

using namespace compose;

/// Applies the standard operator that the attribute "activation" names, if there is one.
Value activate(Node& node, const Value& x, Attributes parameters) {
  const std::string op = node.get<std::string>("activation", "");
  constexpr int kVersionWithClipAttributes = 10;
  return op.empty() ? x : delegate(node, op, {x}, std::move(parameters), kVersionWithClipAttributes);
}

Lowered fused_conv(Node& node) {
  const Value y = plus_input(delegate(node, "Conv", {node.input(0), node.input(1), optional_input(node, 2)}), node, 3);
  const std::vector<double> numbers = node.get<std::vector<double>>("activation_params", {});
  const bool is_clip = node.get<std::string>("activation", "") == "Clip";
  Attributes parameters;
  if (!numbers.empty()) parameters[is_clip ? "min" : "alpha"] = numbers[0];
  if (numbers.size() > 1) parameters[is_clip ? "max" : "beta"] = numbers[1];
  return activate(node, y, std::move(parameters));
}

Lowered nhwc_conv(Node& node) {
  const Value weights = to_channels_first(node.input(1));
  return to_channels_last(delegate(node, "Conv", {to_channels_first(node.input(0)), weights, optional_input(node, 2)}));
}

Lowered fused_gemm(Node& node) {
  constexpr std::string_view kPrefix = "activation_";
  Attributes parameters;
  for (const auto& [name, value] : node.source().attributes) {
    if (name.starts_with(kPrefix)) parameters[name.substr(kPrefix.size())] = value;
  }
  const Value y = delegate(node, "Gemm", {node.input(0), node.input(1), optional_input(node, 2)});
  return activate(node, y, std::move(parameters));
}

Lowered fused_matmul(Node& node) {
  const auto factor = [&](size_t index, std::string_view transposed, std::string_view batch_transposed) {
    Value x = node.input(index);
    if (x.rank() < 2) return x;
    if (flag(node, batch_transposed)) x = move_axis(x, 0, -2);
    return flag(node, transposed) ? swap_axes(x, -2, -1) : x;
  };
  const Value y = numpy_matmul(factor(0, "transA", "transBatchA"), factor(1, "transB", "transBatchB"));
  return scaled(y, node.get<double>("alpha", 1));
}

OperatorTable::Lower biased(UnaryKind kind) {
  return [kind](Node& node) { return unary(kind, plus_input(node.input(0), node, 1)); };
}

Lowered quick_gelu(Node& node) { return swish(node.input(0), node.get<double>("alpha", 1.702F)); }

Lowered bias_split_gelu(Node& node) {
  const Value x = node.input(0) + node.input(1);
  const int64_t half = x.dim(-1) / 2;
  return slice(x, -1, 0, half) * unary(UnaryKind::gelu, slice(x, -1, half, half));
}

// Normalisations

double fused_epsilon_of(Node& node) { return node.get<double>("epsilon", 1e-12); }

Value inverse_root_mean_square(const Value& x, const Dims& axes, double epsilon) {
  return 1 / sqrt(reduce(ReduceKind::mean, x * x, axes) + epsilon);
}

Lowered simplified_layer_normalization(Node& node) {
  const Value x = node.input(0);
  const Dims axes = axes_from(node.get<int64_t>("axis", -1), x.rank());
  const Value inverse = inverse_root_mean_square(x, axes, node.get<double>("epsilon", 1e-5));
  return {x * inverse * node.input(1), inverse};
}

Lowered group_normalization(Node& node) {
  const bool channels_last = flag(node, "channels_last", true);
  const Value x = channels_last ? to_channels_first(node.input(0)) : node.input(0);
  const Value normalized = group_norm(x, node.get<int64_t>("groups"), node.get<double>("epsilon", 1e-5));
  Value y = scale_channels(normalized, node.input(1), node.input(2));
  if (flag(node, "activation")) y = swish(y, 1);
  return channels_last ? to_channels_last(y) : y;
}

Lowered skip_layer_normalization(Node& node) {
  const Value sum = plus_input(node.input(0), node, 4) + node.input(1);
  const Value mean = reduce(ReduceKind::mean, sum, {-1});
  const Value y = plus_input(normalize(sum, {-1}, fused_epsilon_of(node)) * node.input(2), node, 3);
  return {y, mean, inverse_root_mean_square(sum - mean, {-1}, fused_epsilon_of(node)), sum};
}

Lowered skip_simplified_layer_normalization(Node& node) {
  const Value sum = plus_input(node.input(0), node, 3) + node.input(1);
  const Value inverse = inverse_root_mean_square(sum, {-1}, fused_epsilon_of(node));
  return {sum * inverse * node.input(2), full(inverse.shape(), 0, inverse.dtype()), inverse, sum};
}

/// `table` gives the parameter that is at an index among the inputs of EmbedLayerNormalization.
Lowered embed_and_normalize(Node& node, const Value& positions, auto table) {
  const Value words = node.input(0);
  require(words.rank() == 2, "expected a batch of sequences, got {}", words);
  Value sum = gather(table(2), words, 0) + gather(table(3), positions ? positions : iota(words.dim(1)), 0);
  if (node.has_input(1)) sum = sum + gather(table(4), node.input(1), 0);
  const Value mask = node.has_input(7) ? node.input(7) : full(words.shape(), 0, DType::i32);
  const Value lengths = reduce(ReduceKind::sum, cast(equal(mask, scalar_like(1, mask)), DType::i32), {1});
  return {normalize(sum, {-1}, fused_epsilon_of(node)) * table(5) + table(6), reshape(lengths, {words.dim(0)}), sum};
}

Lowered embed_layer_normalization(Node& node) {
  return embed_and_normalize(node, optional_input(node, 8), [&](size_t index) { return node.input(index); });
}

Lowered quantized_embed_layer_normalization(Node& node) {
  return embed_and_normalize(node, {}, [&](size_t index) {
    return dequantize(node.input(index), node.input(index + 6), node.input(index + 11));
  });
}

}  // namespace

void add_microsoft_fused(OperatorTable& table) {
  table.add("SimplifiedLayerNormalization", simplified_layer_normalization);  // ONNX Runtime puts it in this domain.
  table.add("com.microsoft.BiasAdd", [](Node& node) { return node.input(0) + node.input(1) + node.input(2); });
  table.add("com.microsoft.BiasGelu", biased(UnaryKind::gelu));
  table.add("com.microsoft.BiasSplitGelu", bias_split_gelu);
  table.add("com.microsoft.EmbedLayerNormalization", embed_layer_normalization);
  table.add("com.microsoft.FastGelu", biased(UnaryKind::gelu_tanh));
  table.add("com.microsoft.FusedConv", fused_conv);
  table.add("com.microsoft.FusedGemm", fused_gemm);
  table.add("com.microsoft.FusedMatMul", fused_matmul);
  table.add("com.microsoft.Gelu", biased(UnaryKind::gelu));
  table.add("com.microsoft.GridSample", [](Node& node) { return delegate(node, "GridSample", node.inputs()); });
  table.add("com.microsoft.GroupNorm", group_normalization);
  table.add("com.microsoft.NhwcConv", nhwc_conv);
  table.add("com.microsoft.QEmbedLayerNormalization", quantized_embed_layer_normalization);
  table.add("com.microsoft.QuickGelu", quick_gelu);
  table.add("com.microsoft.SkipLayerNormalization", skip_layer_normalization);
  table.add("com.microsoft.SkipSimplifiedLayerNormalization", skip_simplified_layer_normalization);
  table.add("com.microsoft.TransposeMatMul", fused_matmul);
}

}  // namespace tercel::onnx
