#include "devices/cpu/plan/legalize.h"

#include "devices/common/expansions.h"
#include "devices/cpu/layers/layers.h"
#include "devices/cpu/plan/quantized.h"
#include "passes/rules.h"

namespace tercel::cpu {
namespace {

bool is_tunable(const Value& value) { return value.dtype() == DType::f32 && value.operand(0).elements() > 0; }

/// pad(x) -> concat(fill, x, fill), so that `x` is made in place.
Value pad_as_concat(const Site& site) {
  const auto* op = site.value.as<Pad>();
  if (op == nullptr || site.value.operand(0).elements() == 0) return {};
  if (!is_tunable(site.value) && !is_code(site.value.dtype())) return {};
  Value x = site.value.operand(0);
  for (int axis = x.rank() - 1; axis >= 0; --axis) {
    const auto border = [&](int64_t size) {
      return broadcast(reshape(site.value.operand(1), {}), with_dim(x.shape(), axis, size));
    };
    if (op->before[axis] + op->after[axis] > 0)
      x = concat({border(op->before[axis]), x, border(op->after[axis])}, axis);
  }
  return x;
}

/// One axis of a transposed convolution, as an ordinary one that computes each of `stride` phases as a channel.
struct Phases {
  Phases(const Window& transposed, int64_t input_length, int64_t length)
      : count(transposed.stride), taps(ceil_div(transposed.size, count)), whole(transposed.size - (taps - 1) * count) {
    const int64_t skipped = std::min(transposed.before / count, taps - 1);
    crop = transposed.before - skipped * count;
    window = {.size = taps, .before = taps - 1 - skipped};
    window.after = std::max<int64_t>(ceil_div(crop + length, count) + skipped - input_length, 0);
  }

  int64_t count;
  int64_t taps;
  int64_t whole;  ///< How many phases have all the taps.
  int64_t crop;
  Window window;
};

/// ConvTranspose -> Conv and a pixel shuffle.
Value unfold_transposed_conv(const Site& site) {
  const Value& y = site.value;
  const auto* op = y.as<ConvTranspose>();
  // Every phase has weights, even one that no tap reaches.
  const auto suits = [](const Window& window) {
    return window.dilation == 1 && window.before >= 0 && window.stride <= window.size + 2;
  };
  if (op == nullptr || !is_tunable(y) || !suits(op->rows) || !suits(op->columns)) return {};
  if (!y.operand(1).is_constant() || !y.operand(2).is_constant()) return {};
  const Value& x = y.operand(0);
  const Phases down(op->rows, x.dim(1), y.dim(1));
  const Phases across(op->columns, x.dim(2), y.dim(2));
  const int64_t groups = op->groups;
  const int64_t inputs = x.dim(3) / groups;
  const int64_t outputs = y.dim(3) / groups;
  const int64_t channels = y.dim(3) * down.count * across.count;

  const Dims spare{0, 0, down.taps * down.count - op->rows.size, across.taps * across.count - op->columns.size};
  Value weights = reshape(pad(y.operand(1), filled(4, 0), spare, scalar_like(0, x)),
                          {groups, inputs, outputs, down.taps, down.count, across.taps, across.count});
  weights = slice(slice(weights, 3, down.taps - 1, down.taps, -1), 5, across.taps - 1, across.taps, -1);
  weights = reshape(transpose(weights, {0, 4, 6, 2, 1, 3, 5}), {channels, inputs, down.taps, across.taps});
  const Value bias =
      broadcast(reshape(y.operand(2), {groups, 1, outputs}), {groups, down.count * across.count, outputs});
  const Conv unfolded{down.window, across.window, groups, {down.count, down.whole}, {across.count, across.whole}};
  const Value phases(unfolded, {x, weights, reshape(bias, {channels})});

  const Shape split{y.dim(0), phases.dim(1), phases.dim(2), groups, down.count, across.count, outputs};
  const Value shuffled = reshape(transpose(reshape(phases, split), {0, 1, 4, 2, 5, 3, 6}),
                                 {y.dim(0), phases.dim(1) * down.count, phases.dim(2) * across.count, y.dim(3)});
  return slice(shuffled, {0, down.crop, across.crop, 0}, filled(4, 1), y.shape());
}

/// An activation follows the convolution that `unfold_transposed_conv` made, and not the shuffle.
Value sink_activation(const Site& site) {
  const Value& y = site.value;
  const bool is_activation = y.as<Unary>() || (y.as<Binary>() && y.operand(1).elements() == 1);
  return is_activation && y.operand(0).as<Reshape>() && !site.shares_operand ? rules::sink_layout(site) : Value();
}

Value reduce_each_axis(ReduceKind kind, Value x, const Dims& axes) {
  for (const int64_t axis : axes) x = reduce(kind, x, {axis});
  return x;
}

/// Axes with others between them are taken one at a time.
Value split_axes(const Site& site) {
  const Value& y = site.value;
  if (!(y.as<Reduce>() || y.as<Normalize>() || y.as<Resample>()) || !is_tunable(y) || find_layer(y)) return {};
  if (const auto* op = y.as<Reduce>()) return reduce_each_axis(op->kind, y.operand(0), op->axes);
  if (const auto* op = y.as<Normalize>()) return expand_normalize(*op, y.operand(0), reduce_each_axis);
  return resample_each_axis(y);
}

}  // namespace

Graph legalize(Graph graph) {
  static constexpr Rule kRules[] = {pad_as_concat, unfold_transposed_conv, sink_activation, split_axes};
  return keep_codes(rewrite(std::move(graph), kRules));
}

}  // namespace tercel::cpu
