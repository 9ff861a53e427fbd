// Quantising, and quantised convolutions and matrix products.

#include "formats/onnx/operators/delegate.h"
#include "formats/onnx/operators/families.h"
#include "lowering/compose/arithmetic.h"
#include "lowering/compose/layout.h"
#include "lowering/compose/quantization.h"

namespace tercel::onnx {
namespace {

using namespace compose;

/// A scale or zero point that is one number, or one for each index on `axis`, shaped to broadcast to that `rank`.
Value along(const Value& parameter, int64_t axis, int rank) {
  if (!parameter) return {};
  if (parameter.elements() == 1) return reshape(parameter, {});
  require(parameter.rank() == 1, "expected one number or a vector, got {}", parameter);
  return aligned_at(parameter, axis, rank);
}

/// Input `index` of QuantizeLinear or DequantizeLinear, shaped to broadcast to `x`.
Value parameter(Node& node, size_t index, const Value& x) {
  if (!node.has_input(index)) return {};
  const int64_t axis = node.get<int64_t>("axis", 1);
  const int64_t block = node.get<int64_t>("block_size", 0);
  const Value given = node.input(index);
  const Value spread = block > 0 && given.elements() != 1
                           ? gather(given, iota(x.dim(axis)) / static_cast<double>(block), axis)
                           : along(given, axis, x.rank());
  require(broadcast_shapes(x.shape(), spread.shape()) == x.shape(), "{} does not fit {}", given, x);
  return spread;
}

/// The type that an attribute names. 0 means that it is not set.
DType type_attribute(Node& node, std::string_view attribute, DType otherwise) {
  const int64_t data_type = node.get<int64_t>(attribute, 0);
  return data_type != 0 ? to_dtype(data_type) : otherwise;
}

Lowered quantize_linear(Node& node) {
  const Value x = node.input(0);
  const DType precision = type_attribute(node, "precision", node.exact_input(1).dtype());
  const auto rounded_off = [&](const Value& value) {
    return is_half(precision) ? cast(cast(value, precision), DType::f32) : cast(value, DType::f32);
  };
  const Value scale = rounded_off(parameter(node, 1, x));
  const Value zero_point =
      node.has_input(2) ? parameter(node, 2, x) : scalar(0, type_attribute(node, "output_dtype", DType::u8));
  if (is_half(precision)) return quantize_steps(rounded_off(rounded_off(x) / scale), zero_point);
  return quantize(rounded_off(x), scale, zero_point);
}

Lowered dequantize_linear(Node& node) {
  const Value codes = node.input(0);
  const DType dtype = type_attribute(node, "output_dtype", node.exact_input(1).dtype());
  const Value scale = parameter(node, 1, codes);
  const Value zero_point = parameter(node, 2, codes);
  // Weights of 8-bit and 4-bit floats have been widened.
  const bool is_widened = codes.dtype() == DType::f32 && codes.is_constant();
  const Value x = is_widened ? (zero_point ? codes - zero_point : codes) * scale : dequantize(codes, scale, zero_point);
  return Lowered::exactly({narrowed(x, dtype)});
}

Lowered dynamic_quantize_linear(Node& node) {
  const auto [codes, scale, zero_point] = quantize_dynamically(node.input(0));
  return {codes, scale, zero_point};
}

/// The sums of a convolution of codes, channels first. The weights may have a zero point for each output channel.
Value convolve_codes(Node& node, const Value& x, const Value& x_zero, const Value& weights, const Value& weights_zero,
                     const Value& bias, DType dtype = DType::f32) {
  require(!x_zero || x_zero.elements() == 1, "expected one zero point for the input, got {}", x_zero);
  return delegate(node, "Conv",
                  {centered(x, along(x_zero, 0, 1), dtype),
                   centered(weights, along(weights_zero, 0, weights.rank()), dtype), bias ? cast(bias, dtype) : bias});
}

Lowered conv_integer(Node& node) {
  return convolve_codes(node, node.input(0), optional_input(node, 2), node.input(1), optional_input(node, 3), {},
                        DType::i32);
}

Lowered qlinear_conv(Node& node) {
  const bool channels_last = flag(node, "channels_last");
  const Value x = channels_last ? to_channels_first(node.input(0)) : node.input(0);
  const Value sums = convolve_codes(node, x, node.input(2), node.input(3), node.input(5), optional_input(node, 8));
  const Value scale = reshape(node.input(1), {}) * along(node.input(4), 1, x.rank()) / reshape(node.input(6), {});
  const Value codes = quantize_steps(sums * scale, reshape(node.input(7), {}));
  return channels_last ? to_channels_last(codes) : codes;
}

/// A vector has an entry for each row of a product's first factor, or each column of its second.
Value per_row(const Value& parameter) {
  return parameter && parameter.rank() <= 1 ? along(parameter, 0, 2) : parameter;
}
Value per_column(const Value& parameter) {
  return parameter && parameter.rank() <= 1 ? along(parameter, 1, 2) : parameter;
}

Value multiply_codes(const Value& a, const Value& a_zero, const Value& b, const Value& b_zero,
                     DType dtype = DType::f32) {
  return numpy_matmul(centered(a, per_row(a_zero), dtype), centered(b, per_column(b_zero), dtype));
}

Lowered matmul_integer(Node& node) {
  return multiply_codes(node.input(0), optional_input(node, 2), node.input(1), optional_input(node, 3), DType::i32);
}

Lowered qlinear_matmul(Node& node) {
  const Value sums = multiply_codes(node.input(0), node.input(2), node.input(3), node.input(5));
  const Value scale = per_row(node.input(1)) * per_column(node.input(4)) / per_column(node.input(6));
  return quantize_steps(sums * scale, per_column(node.input(7)));
}

Lowered matmul_integer_to_float(Node& node) {
  const Value sums = multiply_codes(node.input(0), optional_input(node, 4), node.input(1), optional_input(node, 5));
  return plus_input(sums * (per_row(node.input(2)) * per_column(node.input(3))), node, 6);
}

Lowered dynamic_quantize_matmul(Node& node) {
  const Quantized a = quantize_dynamically(node.input(0));
  const Value sums = multiply_codes(a.codes, a.zero_point, node.input(1), optional_input(node, 3));
  return plus_input(sums * (a.scale * per_column(node.input(2))), node, 4);
}

Lowered qgemm(Node& node) {
  const auto factor = [&](size_t index, std::string_view transposed) {
    return flag(node, transposed) ? transpose(node.input(index), {1, 0}) : node.input(index);
  };
  Value sums = multiply_codes(factor(0, "transA"), node.input(2), factor(3, "transB"), optional_input(node, 5));
  if (node.has_input(6)) sums = sums + cast(node.input(6), DType::f32);
  const Value scale = per_row(node.input(1)) * node.get<double>("alpha", 1) * per_column(node.input(4));
  if (!node.has_input(7)) return sums * scale;
  return quantize_steps(sums * (scale / per_column(node.input(7))), per_column(node.input(8)));
}

}  // namespace

void add_quantized(OperatorTable& table) {
  table.add("ConvInteger", conv_integer);
  table.add("DequantizeLinear", dequantize_linear);
  table.add("DynamicQuantizeLinear", dynamic_quantize_linear);
  table.add("MatMulInteger", matmul_integer);
  table.add("QLinearConv", qlinear_conv);
  table.add("QLinearMatMul", qlinear_matmul);
  table.add("QuantizeLinear", quantize_linear);

  table.add("com.microsoft.DequantizeLinear", dequantize_linear);
  table.add("com.microsoft.DynamicQuantizeMatMul", dynamic_quantize_matmul);
  table.add("com.microsoft.MatMulIntegerToFloat", matmul_integer_to_float);
  table.add("com.microsoft.QGemm", qgemm);
  table.add("com.microsoft.QLinearConv", qlinear_conv);
  table.add("com.microsoft.QuantizeLinear", quantize_linear);
}

}  // namespace tercel::onnx
