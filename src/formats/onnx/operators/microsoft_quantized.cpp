// What ONNX Runtime's quantiser writes besides products: a standard operator, between dequantising and quantising.

#include "formats/onnx/operators/delegate.h"
#include "formats/onnx/operators/families.h"
#include "lowering/compose/arithmetic.h"
#include "lowering/compose/quantization.h"

namespace tercel::onnx {
namespace {

using namespace compose;

// Each quantised tensor is three inputs: codes, a scale and an optional zero point. An output's are the last two.

Value scale_at(Node& node, size_t index) { return reshape(node.input(index), {}); }

/// Without one, the codes are of the type of input `like`.
Value zero_point_at(Node& node, size_t index, size_t like) {
  return node.has_input(index) ? reshape(node.input(index), {}) : scalar_like(0, node.input(like));
}

Value scaled_input(Node& node, size_t index, const Value& scale) {
  return dequantize(node.input(index), scale, zero_point_at(node, index + 2, index));
}

Value real_input(Node& node, size_t index) { return scaled_input(node, index, scale_at(node, index + 1)); }

Value requantize(Node& node, const Value& x, size_t index, size_t like = 0) {
  return quantize(x, scale_at(node, index), zero_point_at(node, index + 1, like));
}

OperatorTable::Lower quantized_unary(std::string_view op) {
  return [op](Node& node) {
    const bool channels_last = flag(node, "channels_last");
    const Value x = real_input(node, 0);
    const Value y = delegate(node, op, {channels_last ? to_channels_first(x) : x});
    return requantize(node, channels_last ? to_channels_last(y) : y, 3);
  };
}

// Dividing the scales first keeps ties exact. Half of all sums are ties when the output's scale is twice the inputs'.
Lowered qlinear_add(Node& node) {
  const auto steps = [&](size_t index) {
    return scaled_input(node, index, scale_at(node, index + 1) / scale_at(node, 6));
  };
  return quantize_steps(steps(0) + steps(3), zero_point_at(node, 7, 0));
}

Lowered qlinear_mul(Node& node) {
  const Value scale = scale_at(node, 1) * scale_at(node, 4) / scale_at(node, 6);
  return quantize_steps(scaled_input(node, 0, scale) * scaled_input(node, 3, scalar_like(1, scale)),
                        zero_point_at(node, 7, 0));
}

Lowered qlinear_softmax(Node& node) {
  const int version = node.get<int64_t>("opset") < 13 ? 11 : 13;
  const Attributes attributes{{"axis", node.get<int64_t>("axis", -1)}};
  return requantize(node, delegate(node, "Softmax", {real_input(node, 0)}, attributes, version), 3);
}

Lowered qlinear_concat(Node& node) {
  std::vector<Value> parts;
  for (size_t index = 2; index < node.input_count(); index += 3) parts.push_back(real_input(node, index));
  return requantize(node, concat(parts, node.get<int64_t>("axis")), 0, 2);
}

Lowered qlinear_where(Node& node) {
  return requantize(node, select(node.input(0), real_input(node, 1), real_input(node, 4)), 7, 1);
}

Lowered nhwc_max_pool(Node& node) {
  return to_channels_last(delegate(node, "MaxPool", {to_channels_first(node.input(0))}));
}

Lowered dynamic_quantize_lstm(Node& node) {
  // The weights are [directions, inputs, gates], with a scale for each direction, or for each of its gates too.
  const auto weights = [&](size_t index, size_t scale) {
    const auto spread = [](const Value& given) {
      return reshape(given, {given.dim(0), 1, given.rank() == 2 ? given.dim(1) : 1});
    };
    return swap_axes(dequantize(node.input(index), spread(node.input(scale)), spread(node.input(scale + 1))), 1, 2);
  };
  std::vector<Value> inputs{node.input(0), weights(1, 8), weights(2, 10)};
  for (size_t index = 3; index < 8; ++index) inputs.push_back(optional_input(node, index));
  return delegate_all(node, "LSTM", inputs, node.source().attributes);
}

Lowered matmul_nbits(Node& node) {
  const int64_t bits = node.get<int64_t>("bits", 4);
  if ((bits != 2 && bits != 4 && bits != 8) || node.has_input(4) || flag(node, "weight_prepacked")) {
    fail(ErrorCode::unsupported, "only weights of 2, 4 or 8 bits are supported, with no g_idx and no prepacking");
  }
  const int64_t columns = node.get<int64_t>("N");
  const int64_t depth = node.get<int64_t>("K");
  const int64_t block = node.get<int64_t>("block_size");
  require(columns > 0 && depth > 0 && block > 0, "N, K and block_size should be positive");
  const int64_t blocks = (depth - 1) / block + 1;
  const int64_t padded_depth = Shape{blocks, block}.elements();
  const auto by_column = [&](size_t index) {
    return reshape(node.input(index), {columns, node.input(index).elements() / columns});
  };

  Value zero_points = full({columns, blocks}, 1 << (bits - 1), DType::u8);
  if (node.has_input(3)) {
    zero_points =
        is_float(node.input(3).dtype()) ? node.input(3) : unpack_fields(by_column(3), bits, DType::u8, blocks);
  }
  const Value codes = reshape(unpack_fields(by_column(1), bits, DType::u8, padded_depth), {columns, blocks, block});
  const Value weights =
      dequantize(codes, reshape(node.input(2), {columns, blocks, 1}), reshape(zero_points, {columns, blocks, 1}));
  const Value matrix = transpose(slice(reshape(weights, {columns, padded_depth}), 1, 0, depth), {1, 0});
  return plus_input(numpy_matmul(node.input(0), matrix), node, 5);
}

}  // namespace

void add_microsoft_quantized(OperatorTable& table) {
  table.add("com.microsoft.DynamicQuantizeLSTM", dynamic_quantize_lstm);
  table.add("com.microsoft.MatMulNBits", matmul_nbits);
  table.add("com.microsoft.NhwcMaxPool", nhwc_max_pool);
  table.add("com.microsoft.QLinearAdd", qlinear_add);
  table.add("com.microsoft.QLinearAveragePool", quantized_unary("AveragePool"));
  table.add("com.microsoft.QLinearConcat", qlinear_concat);
  table.add("com.microsoft.QLinearGlobalAveragePool", quantized_unary("GlobalAveragePool"));
  table.add("com.microsoft.QLinearLeakyRelu", quantized_unary("LeakyRelu"));
  table.add("com.microsoft.QLinearMul", qlinear_mul);
  table.add("com.microsoft.QLinearSigmoid", quantized_unary("Sigmoid"));
  table.add("com.microsoft.QLinearSoftmax", qlinear_softmax);
  table.add("com.microsoft.QLinearWhere", qlinear_where);
}

}  // namespace tercel::onnx
