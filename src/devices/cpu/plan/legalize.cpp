#include "devices/cpu/plan/legalize.h"

#include "base/elements.h"
#include "devices/common/expansions.h"
#include "devices/cpu/layers/layers.h"
#include "devices/cpu/plan/attention.h"
#include "devices/cpu/plan/quantized.h"
#include "devices/cpu/plan/reorder.h"
#include "reference/reference.h"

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

/// Any other ConvTranspose -> a Conv of the input with zeros between its pixels.
Value spread_transposed_conv(const Site& site) {
  // Beyond this, the zeros cost more than the reference kernel does.
  constexpr int64_t kMostSpread = 16;
  const Value& y = site.value;
  const auto* op = y.as<ConvTranspose>();
  if (op == nullptr || !is_tunable(y) || op->rows.stride * op->columns.stride > kMostSpread) return {};
  const Value& x = y.operand(0);
  Conv conv{.groups = op->groups};
  for (const auto& [from, to, axis] : {std::tuple(op->rows, &conv.rows, 1), {op->columns, &conv.columns, 2}}) {
    const int64_t before = from.extent() - 1 - from.before;
    const int64_t after = y.dim(axis) + from.before - x.dim(axis) * from.stride;
    if (before < 0 || std::max(before, after) > 1 << 16) return {};
    *to = {from.size, 1, from.dilation, before, std::max<int64_t>(after, 0)};
  }
  const Value spaced = pad(reshape(x, {x.dim(0), x.dim(1), 1, x.dim(2), 1, x.dim(3)}), filled(6, 0),
                           {0, 0, op->rows.stride - 1, 0, op->columns.stride - 1, 0}, scalar_like(0, x));
  const Value spread = reshape(spaced.as<Pad>() ? pad_as_concat({spaced}) : spaced,
                               {x.dim(0), x.dim(1) * op->rows.stride, x.dim(2) * op->columns.stride, x.dim(3)});
  const int64_t inputs = x.dim(3) / op->groups;
  const int64_t taps = op->rows.size * op->columns.size;
  const Value flipped =
      slice(reshape(y.operand(1), {op->groups, inputs, y.dim(3) / op->groups, taps}), 3, taps - 1, taps, -1);
  const Value weights = reshape(transpose(flipped, {0, 2, 1, 3}), {y.dim(3), inputs, op->rows.size, op->columns.size});
  return slice({conv, {spread, weights, y.operand(2)}}, filled(4, 0), filled(4, 1), y.shape());
}

/// A Gather at constant places, such as padding that mirrors -> a Resample, which takes two axes in one pass.
Value gather_as_resample(const Site& site) {
  const Value& y = site.value;
  const auto* op = y.as<Gather>();
  if (op == nullptr || !is_tunable(y) || !y.operand(1).is_constant() || y.operand(1).rank() != 1) return {};
  const Value& x = y.operand(0);
  const int64_t length = x.dim(op->axis);
  if (length > std::numeric_limits<std::int32_t>::max() || y.rank() == Shape::kMaxRank) return {};
  std::vector<std::int32_t> places;
  for (const int64_t index : to_vector<int64_t>(reference::evaluate(y.operand(1)))) {
    if (index < -length || index >= length) return {};
    places.push_back(static_cast<std::int32_t>(index < 0 ? index + length : index));
  }
  const Shape table{std::ssize(places), 1};
  const Value indices = literal(to_tensor(places, table));
  const Value weights = full(table, 1, DType::f32);
  const auto* inner = x.as<Resample>();
  if (inner == nullptr || site.shares_operand || inner->axes.rank() > 1 || std::abs(inner->axes[0] - op->axis) != 1)
    return {Resample{{op->axis}}, {x, indices, weights}};
  return {Resample{{inner->axes[0], op->axis}}, {x.operand(0), x.operand(1), x.operand(2), indices, weights}};
}

/// Lowering computes a Blend's places as floats, and sees that they are whole and in range.
Value blend_at_floats(const Site& site) {
  const Value& y = site.value;
  if (!y.as<Blend>() || !is_tunable(y)) return {};
  const Value& whole = y.operand(1).as<Reshape>() ? y.operand(1).operand(0) : y.operand(1);
  if (!whole.as<Cast>() || whole.operand(0).dtype() != DType::f32) return {};
  return {Blend(), {y.operand(0), reshape(whole.operand(0), y.operand(1).shape()), y.operand(2)}};
}

/// transpose(cast(x)) -> cast(transpose(x)) for a cast to halves, which have no tuned copy.
Value transpose_as_floats(const Site& site) {
  const Value& y = site.value;
  if (!y.as<Transpose>() || !is_half(y.dtype()) || !y.operand(0).as<Cast>() || site.shares_operand) return {};
  const Value& x = y.operand(0).operand(0);
  return x.dtype() == DType::f32 ? Value(y.operand(0).op(), {Value(y.op(), {x})}) : Value();
}

Value reduce_each_axis(ReduceKind kind, Value x, const Dims& axes) {
  for (const int64_t axis : axes) x = reduce(kind, x, {axis});
  return x;
}

/// A mean or a norm over a large image's pixels, which only its few vectors of channels could share out -> one over
/// each row, and then over those.
Value split_pixels(const Site& site) {
  constexpr int64_t kLarge = 1 << 18;
  const Value& y = site.value;
  const auto* mean = y.as<Reduce>();
  const auto* norm = y.as<Normalize>();
  if ((norm == nullptr && (mean == nullptr || mean->kind != ReduceKind::mean)) || !is_tunable(y)) return {};
  const Value& x = y.operand(0);
  if (x.rank() != 4 || (norm != nullptr ? norm->axes : mean->axes) != Dims{1, 2} || site.is_exact) return {};
  if (x.elements() / x.dim(0) < kLarge || x.dim(3) < 4 || std::min(x.dim(1), x.dim(2)) < 16) return {};
  Value centre = reduce_each_axis(ReduceKind::mean, x, {2, 1});
  if (norm == nullptr) return centre;
  // With the sign of the difference below, the two would be merged, and then stored.
  const Value distance = centre - x;
  const Value variance = reduce_each_axis(ReduceKind::mean, distance * distance, {2, 1});
  const Value factor = 1 / sqrt(variance + norm->epsilon);
  return (x - centre) * factor;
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
  static constexpr Rule kRules[] = {pad_as_concat,
                                    unfold_transposed_conv,
                                    spread_transposed_conv,
                                    sink_activation,
                                    order_channels_for_shuffle,
                                    enlarge_after_conv,
                                    gather_as_resample,
                                    blend_at_floats,
                                    transpose_as_floats,
                                    split_pixels,
                                    split_axes};
  // Products that can be of codes stay apart.
  static constexpr Rule kLastRules[] = {form_attention};
  graph = keep_codes(rewrite(std::move(graph), kRules));
  const bool has_softmax = std::ranges::any_of(graph.values(), [](const Value& value) { return value.as<Softmax>(); });
  return has_softmax ? rewrite(std::move(graph), kLastRules) : std::move(graph);
}

}  // namespace tercel::cpu
