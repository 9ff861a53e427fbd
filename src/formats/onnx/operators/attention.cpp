// Attention, and the operators that sequence models put around it.

#include <array>
#include <cmath>

#include "formats/onnx/operators/arguments.h"
#include "formats/onnx/operators/families.h"
#include "formats/onnx/subgraph.h"
#include "lowering/compose/arithmetic.h"
#include "lowering/compose/layout.h"
#include "lowering/compose/windows.h"

namespace tercel::onnx {
namespace {

using namespace compose;

/// [batch, tokens, heads * size] as [batch, tokens, heads, size].
Value split_heads(const Value& x, int64_t heads) {
  require(x.rank() == 3 && heads >= 1 && x.dim(2) % heads == 0, "{} does not divide into {} heads", x, heads);
  return reshape(x, {x.dim(0), x.dim(1), heads, x.dim(2) / heads});
}

/// An input as [batch, heads, tokens, size], after those tokens that the input `past` has, if any.
Value by_head(Node& node, size_t index, std::string_view heads, const Value& past = {}) {
  Value x = node.input(index);
  if (x.rank() != 4) x = swap_axes(split_heads(x, node.get<int64_t>(heads)), 1, 2);
  return past ? concat({past, x}, 2) : x;
}

/// Which keys each query may see by their positions, or no value if that is all of them.
Value visible_keys(Node& node, int64_t queries, int64_t keys) {
  const int64_t left = node.get<int64_t>("left_window_size", -1);
  const int64_t right = flag(node, "is_causal") ? 0 : node.get<int64_t>("right_window_size", -1);
  if (left < 0 && right < 0 && !node.has_input(6)) return {};
  const Value key = positions_along(3, 4, keys);
  Value query = positions_along(2, 4, queries);
  Value visible = full({1, 1, 1, 1}, 1, DType::boolean);
  if (node.has_input(6)) {
    const Value valid = aligned_at(node.input(6), 0, 4);
    query = query + (valid - static_cast<double>(queries));
    visible = less(key, valid);
  } else if (node.has_input(4)) {
    query = query + static_cast<double>(node.exact_input(4).dim(2));
  }
  if (left >= 0) visible = logical_and(visible, less_equal(query - key, scalar_like(static_cast<double>(left), key)));
  if (right >= 0) visible = logical_and(visible, less_equal(key - query, scalar_like(static_cast<double>(right), key)));
  return visible;
}

/// What masks add to the scores, or no value.
Value score_bias(Node& node, const Value& scores) {
  const Value never = scalar_like(-kInfinity, scores);
  Value bias = scalar_like(0, scores);
  if (node.has_input(3)) {
    const Value mask = node.input(3);
    bias = mask.dtype() == DType::boolean ? select(mask, bias, never) : cast(mask, scores.dtype());
    const Dims none = filled(bias.rank(), 0);
    if (bias.rank() > 0) bias = pad(bias, none, with_dim(none, -1, scores.dim(3) - bias.dim(-1)), never);
  }
  if (const Value visible = visible_keys(node, scores.dim(2), scores.dim(3))) {
    bias = select(visible, bias, never);
  } else if (!node.has_input(3)) {
    return {};
  }
  require(broadcast_shapes(bias.shape(), scores.shape()) == scores.shape(), "the mask {} does not fit {}", bias,
          scores);
  return reshape(bias, with_rank(bias.shape(), 4));
}

/// A product in which runs of the heads of `a` share each head of `b`. Their rows are stacked, so `b` is not copied.
Value grouped_matmul(const Value& a, const Value& b) {
  require(b.dim(1) > 0 && a.dim(1) % b.dim(1) == 0, "the heads of {} cannot share those of {}", a, b);
  const Value stacked = reshape(a, {a.dim(0), b.dim(1), a.dim(1) / b.dim(1) * a.dim(2), a.dim(3)});
  return reshape(matmul(stacked, cast(b, a.dtype())), with_dim(a.shape(), 3, b.dim(3)));
}

Value scores_of(Node& node, const Value& queries, const Value& keys) {
  const double scale = node.get<double>("scale", 1 / std::sqrt(static_cast<double>(queries.dim(3))));
  return grouped_matmul(scaled(queries, scale), swap_axes(keys, 2, 3));
}

Lowered lower_attention(Node& node) {
  const Value queries = by_head(node, 0, "q_num_heads");
  const Value keys = by_head(node, 1, "kv_num_heads", optional_input(node, 4));
  const Value values = by_head(node, 2, "kv_num_heads", optional_input(node, 5));
  const double cap = node.get<double>("softcap", 0);

  const Value scores = scores_of(node, queries, keys);
  const Value capped = cap > 0 ? tanh(scores / cap) * cap : scores;
  const Value bias = score_bias(node, scores);
  const Value biased = bias ? capped + bias : capped;
  Value weights = softmax(biased, -1);
  Value y = grouped_matmul(weights, values);
  // A query that sees no key gives zeros. Under a causal mask alone, each sees at least the first.
  if (bias && (node.has_input(3) || node.has_input(6) || node.get<int64_t>("left_window_size", -1) >= 0)) {
    const Value sees = not_equal(reduce(ReduceKind::max, bias, {-1}), scalar_like(-kInfinity, bias));
    weights = masked(sees, weights);
    y = masked(sees, y);
  }
  if (node.exact_input(0).rank() == 3) y = reshape(swap_axes(y, 1, 2), {y.dim(0), y.dim(2), y.dim(1) * y.dim(3)});

  const std::array steps{scores, capped, biased, weights};
  const int64_t step = node.get<int64_t>("qk_matmul_output_mode", 0);
  require(step >= 0 && step < std::ssize(steps), "there is no qk_matmul_output_mode {}", step);
  const DType dtype = node.exact_input(0).dtype();
  return Lowered::exactly({narrowed(y, dtype), narrowed(keys, dtype), narrowed(values, node.exact_input(2).dtype()),
                           narrowed(steps[step], dtype)});
}

Value lower_flex_attention(Node& node) {
  const Value queries = node.input(0);
  const DType precision =
      node.has("softmax_precision") ? to_dtype(node.get<int64_t>("softmax_precision")) : queries.dtype();
  const auto modified = [&](std::string_view attribute, const Value& x) {
    if (!node.has(attribute)) return x;
    std::vector<Traced> arguments = inputs_from(node, own_input_count(node.source()));
    arguments.insert(arguments.begin(), narrowed(x, precision));
    const std::vector<Traced> results = node.call(subgraph(node.source(), attribute), arguments);
    const Value* y = results.size() == 1 ? std::get_if<Value>(results.data()) : nullptr;
    require(y != nullptr && y->shape() == x.shape(), "{} should give one tensor of shape {}", attribute, x.shape());
    return cast(widened(*y), x.dtype());
  };
  const Value scores = modified("score_mod", scores_of(node, queries, node.input(1)));
  return grouped_matmul(modified("prob_mod", softmax(scores, -1)), node.input(2));
}

Value lower_rotary_embedding(Node& node) {
  const Value given = node.input(0);
  const Value x = given.rank() == 4 ? given : split_heads(given, node.get<int64_t>("num_heads"));
  const int64_t turned = node.get<int64_t>("rotary_embedding_dim", 0);
  const int64_t pairs = (turned == 0 ? x.dim(3) : turned) / 2;
  const auto table = [&](size_t index) {
    const Value rows = node.has_input(3) ? gather(node.input(index), node.input(3), 0) : node.input(index);
    require(rows.rank() == 3 && rows.dim(2) == pairs, "{} does not have {} angles for each token", rows, pairs);
    return unsqueeze(rows, {given.rank() == 4 ? 1 : 2});
  };
  const Value cosines = table(1);
  const Value sines = table(2);
  const bool interleaved = flag(node, "interleaved");
  const Value real = slice(x, 3, 0, pairs, interleaved ? 2 : 1);
  const Value imaginary = interleaved ? slice(x, 3, 1, pairs, 2) : slice(x, 3, pairs, pairs);
  const int64_t side = interleaved ? 4 : 3;
  const Value both = concat(
      {unsqueeze(real * cosines - imaginary * sines, {side}), unsqueeze(real * sines + imaginary * cosines, {side})},
      side);
  Value y = reshape(both, with_dim(x.shape(), 3, 2 * pairs));
  if (2 * pairs < x.dim(3)) y = concat({y, slice(x, 3, 2 * pairs, x.dim(3) - 2 * pairs)}, 3);
  return reshape(y, given.shape());
}

Lowered lower_causal_conv(Node& node) {
  const Value x = node.input(0);
  const Value weights = node.input(1);
  require(x.rank() == 3, "expected a batch, channels and time, got {}", x);
  const int64_t dilation = weights.dim(2) == 1 ? 1 : table_size(node.get<int64_t>("dilation", 1));
  const Shape history = with_dim(x.shape(), 2, table_size(weights.dim(2) - 1) * dilation);
  const Value past = node.has_input(3) ? node.input(3) : full(history, 0, x.dtype());
  require(past.shape() == history, "the state {} should have shape {}", past, history);
  const Value all = concat({past, x}, 2);
  const Value y =
      x.elements() == 0 ? x : convolution(all, weights, optional_input(node, 2), {.dilations = {dilation}}, x.dim(1));
  const bool silu = choice<bool>(node, "activation", {{"none", false}, {"silu", true}, {"swish", true}});
  return {silu ? unary(UnaryKind::silu, y) : y, slice(all, 2, x.dim(2), history[2])};
}

}  // namespace

void add_attention(OperatorTable& table) {
  table.add("Attention", lower_attention);
  table.add("CausalConvWithState", lower_causal_conv);
  table.add("RotaryEmbedding", lower_rotary_embedding);
  table.add("ai.onnx.preview.FlexAttention", lower_flex_attention);
}

}  // namespace tercel::onnx
