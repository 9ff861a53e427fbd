// ONNX Runtime's fused attention, in the forms that encoders use.

#include <cmath>

#include "formats/onnx/operators/delegate.h"
#include "formats/onnx/operators/families.h"
#include "lowering/compose/quantization.h"

namespace tercel::onnx {
namespace {

using namespace compose;

/// [batch, length, heads * size] to [batch, heads, length, size].
Value split_node_heads(Node& node, const Value& x) {
  const int64_t heads = node.get<int64_t>("num_heads");
  require(x.rank() == 3 && heads > 0, "cannot split {} into {} heads", x, heads);
  return transpose(reshape(x, {x.dim(0), x.dim(1), heads, x.dim(2) / heads}), {0, 2, 1, 3});
}

/// Which keys may be attended to, shaped to broadcast to the scores [batch, heads, queries, keys].
Value keys_in_mask(const Value& mask, int64_t batch, int64_t keys) {
  const Value flags = less(scalar_like(0, mask), mask);
  if (mask.rank() == 2) return reshape(flags, {mask.dim(0), 1, 1, mask.dim(1)});
  if (mask.rank() == 3) return reshape(flags, {mask.dim(0), 1, mask.dim(1), mask.dim(2)});
  if (mask.shape() != Shape{batch} && mask.shape() != Shape{2 * batch}) {
    fail(ErrorCode::unsupported, "the mask {} is not supported", mask);
  }
  // Where each item's keys end, and then perhaps where they start.
  const auto bound = [&](int64_t part) { return reshape(slice(mask, 0, part * batch, batch), {batch, 1, 1, 1}); };
  const Value positions = cast(iota(keys), mask.dtype());
  const Value before_end = less(positions, bound(0));
  return mask.dim(0) == batch ? before_end : binary(BinaryKind::bit_and, before_end, less_equal(bound(1), positions));
}

/// From operands that are split into heads, to a result in which they are joined again.
Value attend(Node& node, const Value& query, const Value& key, const Value& value, const Value& mask,
             const Value& bias) {
  const int64_t batch = query.dim(0);
  const int64_t queries = query.dim(2);
  const int64_t keys = key.dim(2);
  const double scale = node.get<double>("scale", 0);
  Value scores = matmul(query, swap_axes(key, 2, 3)) * (scale != 0 ? scale : 1 / std::sqrt(query.dim(3)));
  if (bias) scores = scores + bias;
  if (mask) {
    const Value hidden = scalar_like(node.get<double>("mask_filter_value", -10000), scores);
    scores = scores + select(keys_in_mask(mask, batch, keys), scalar_like(0, scores), hidden);
  }
  if (flag(node, "unidirectional")) {
    const Value is_past = less_equal(iota(keys), reshape(iota(queries), {queries, 1}));
    scores = scores + select(is_past, scalar_like(0, scores), scalar_like(-INFINITY, scores));
  }
  const Value heads = transpose(matmul(softmax(scores, -1), value), {0, 2, 1, 3});
  return reshape(heads, {batch, queries, heads.dim(2) * heads.dim(3)});
}

void refuse_decoding(Node& node, size_t past) {
  if (node.has_input(past) || node.wants_output(1) || flag(node, "do_rotary")) {
    fail(ErrorCode::unsupported, "past and present state and rotary embeddings are not supported");
  }
}

/// `projected` has each position's query, key and value side by side.
Value attend_to_self(Node& node, const Value& projected, const Value& mask, const Value& bias) {
  const auto sizes = node.get<std::vector<int64_t>>("qkv_hidden_sizes", std::vector(3, projected.dim(-1) / 3));
  require(sizes.size() == 3, "attribute 'qkv_hidden_sizes' should have three entries");
  const Value query = slice(projected, -1, 0, sizes[0]);
  const Value key = slice(projected, -1, sizes[0], sizes[1]);
  const Value value = slice(projected, -1, sizes[0] + sizes[1], sizes[2]);
  return attend(node, split_node_heads(node, query), split_node_heads(node, key), split_node_heads(node, value), mask,
                bias);
}

Lowered attention(Node& node) {
  refuse_decoding(node, 4);
  const Value projected = plus_input(matmul(node.input(0), node.input(1)), node, 2);
  return attend_to_self(node, projected, optional_input(node, 3), optional_input(node, 5));
}

Lowered quantized_attention(Node& node) {
  refuse_decoding(node, 8);
  const Value sums =
      matmul(centered(node.input(0), optional_input(node, 6)), centered(node.input(1), optional_input(node, 7)));
  return attend_to_self(node, sums * (node.input(3) * node.input(4)) + node.input(2), optional_input(node, 5), {});
}

Lowered multi_head_attention(Node& node) {
  refuse_decoding(node, 6);
  if (node.input(0).rank() != 3 || !node.has_input(2)) {
    fail(ErrorCode::unsupported, "packed queries, keys and values are not supported");
  }
  const int64_t width = node.input(0).dim(2);
  const auto operand = [&](size_t index) {
    Value x = node.input(index);
    if (x.rank() == 4) return x;  // Split already, and with its bias.
    const int64_t start = width * static_cast<int64_t>(index);
    return split_node_heads(node, node.has_input(3) ? x + slice(node.input(3), 0, start, x.dim(-1)) : x);
  };
  return attend(node, operand(0), operand(1), operand(2), optional_input(node, 4), optional_input(node, 5));
}

}  // namespace

void add_microsoft_attention(OperatorTable& table) {
  table.add("com.microsoft.Attention", attention);
  table.add("com.microsoft.MultiHeadAttention", multi_head_attention);
  table.add("com.microsoft.QAttention", quantized_attention);
}

}  // namespace tercel::onnx
