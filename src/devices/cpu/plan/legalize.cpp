#include "devices/cpu/plan/legalize.h"

#include "devices/common/expansions.h"
#include "devices/cpu/layers/layers.h"
#include "passes/rules.h"

namespace tercel::cpu {
namespace {

bool is_tunable(const Value& value) { return value.dtype() == DType::f32 && value.operand(0).elements() > 0; }

/// pad(x) -> concat(fill, x, fill), so that `x` is made in place.
Value pad_as_concat(const Site& site) {
  const auto* op = site.value.as<Pad>();
  if (op == nullptr || !is_tunable(site.value)) return {};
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

/// One axis of a transposed convolution, as ordinary ones that compute each of `stride` phases as a channel.
struct Phases {
  /// Phases that have the same number of taps.
  struct Run {
    Range phases;
    Window window;
    int64_t spare = 0;  ///< How many results the window gives before the first that is wanted.
  };

  Phases(const Window& transposed, int64_t input_length, int64_t length)
      : count(transposed.stride), taps(ceil_div(transposed.size, count)) {
    const int64_t skipped = std::min(transposed.before / count, taps - 1);
    crop = transposed.before - skipped * count;
    Window window{.size = taps, .before = taps - 1 - skipped};
    window.after = std::max<int64_t>(ceil_div(crop + length, count) + skipped - input_length, 0);
    positions = window.positions(input_length);

    // The later phases may lack the first tap. A weight of zero in its place would let a NaN through.
    const int64_t whole = transposed.size - (taps - 1) * count;
    runs.push_back({{0, whole}, window});
    if (whole == count) return;
    const int64_t spare = window.before == 0 ? 1 : 0;
    runs.push_back(
        {{whole, count}, {.size = taps - 1, .before = window.before - 1 + spare, .after = window.after}, spare});
  }

  int64_t count;
  int64_t taps;
  int64_t crop;
  int64_t positions;
  std::vector<Run> runs;
};

/// ConvTranspose -> up to four Convs and a pixel shuffle.
Value unfold_transposed_conv(const Site& site) {
  const Value& y = site.value;
  const auto* op = y.as<ConvTranspose>();
  // The weights are padded to a tap for every phase, even one that no tap reaches.
  const auto suits = [](const Window& window) {
    return window.dilation == 1 && window.before >= 0 && window.stride <= window.size + 2;
  };
  if (op == nullptr || !is_tunable(y) || !suits(op->rows) || !suits(op->columns)) return {};
  const Value& x = y.operand(0);
  const Phases down(op->rows, x.dim(1), y.dim(1));
  const Phases across(op->columns, x.dim(2), y.dim(2));
  const int64_t groups = op->groups;
  const int64_t inputs = x.dim(3) / groups;
  const int64_t outputs = y.dim(3) / groups;

  const Dims spare{0, 0, down.taps * down.count - op->rows.size, across.taps * across.count - op->columns.size};
  const Value by_phase = reshape(pad(y.operand(1), filled(4, 0), spare, scalar_like(0, x)),
                                 {groups, inputs, outputs, down.taps, down.count, across.taps, across.count});
  const auto convolve = [&](const Phases::Run& rows, const Phases::Run& columns) {
    const Shape split{y.dim(0),           down.positions,        across.positions, groups,
                      rows.phases.size(), columns.phases.size(), outputs};
    const Value bias = reshape(y.operand(2), {groups, 1, 1, outputs});
    if (rows.window.size == 0 || columns.window.size == 0) return broadcast(bias, split);
    const auto own = [](const Value& all, int axis, const Phases::Run& run) {
      return slice(slice(all, axis, run.window.size - 1, run.window.size, -1), axis + 1, run.phases.begin,
                   run.phases.size());
    };
    const Shape per_channel = subrange(split, 3, 7);
    const int64_t channels = per_channel.elements();
    const Value weights = transpose(own(own(by_phase, 3, rows), 5, columns), {0, 4, 6, 2, 1, 3, 5});
    const Value sums(Conv{rows.window, columns.window, groups},
                     {x, reshape(weights, {channels, inputs, rows.window.size, columns.window.size}),
                      reshape(broadcast(bias, per_channel), {channels})});
    return reshape(slice(slice(sums, 1, rows.spare, down.positions), 2, columns.spare, across.positions), split);
  };

  std::vector<Value> bands;
  for (const Phases::Run& rows : down.runs) {
    std::vector<Value> parts;
    parts.reserve(across.runs.size());
    for (const Phases::Run& columns : across.runs)
      parts.push_back(transpose(convolve(rows, columns), {0, 1, 4, 2, 5, 3, 6}));
    bands.push_back(concat(parts, 4));
  }
  const Shape shuffled{y.dim(0), down.positions * down.count, across.positions * across.count, y.dim(3)};
  return slice(reshape(concat(bands, 2), shuffled), {0, down.crop, across.crop, 0}, filled(4, 1), y.shape());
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
  return rewrite(std::move(graph), kRules);
}

}  // namespace tercel::cpu
