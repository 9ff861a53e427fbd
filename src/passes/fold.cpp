#include <algorithm>
#include <cmath>

#include "passes/pattern.h"
#include "passes/rules.h"

namespace tercel::rules {
namespace {

/// `weights` with each output channel's multiplied by its factor.
Value scale_outputs(const Value& layer, const Value& weights, const Value& factors) {
  if (layer.as<Conv>()) return weights * reshape(factors, {factors.elements(), 1, 1, 1});
  const int64_t groups = layer.as<ConvTranspose>()->groups;
  const Shape by_group{groups, weights.dim(0) / groups, weights.dim(1), weights.dim(2) * weights.dim(3)};
  return reshape(reshape(weights, by_group) * reshape(factors, {groups, 1, weights.dim(1), 1}), weights.shape());
}

/// `layer` with the step `y` folded in, whose second operand is a constant with one element or one for each channel.
Value with_term(const Value& layer, const Value& y) {
  const Value& term = y.operand(1);
  const bool scales = is(y, BinaryKind::mul);
  if (!(layer.as<Conv>() || layer.as<ConvTranspose>()) || !layer.operand(1).is_constant()) return {};
  if (!scales && !is(y, BinaryKind::add) && !is(y, BinaryKind::sub)) return {};
  const Value per_channel = broadcast(reshape(term, {term.elements()}), {layer.dim(-1)});
  const Value weights = scales ? scale_outputs(layer, layer.operand(1), per_channel) : layer.operand(1);
  Value folded(layer.op(), {layer.operand(0), weights, Value(y.op(), {layer.operand(2), per_channel})});
  folded.attribute_to(layer.origin());
  return folded;
}

template <class Windowed>
Value with_more_padding(const Value& y, Windowed op, const Value& padded) {
  const Pad& amounts = *padded.as<Pad>();
  op.rows.before += amounts.before[1];
  op.rows.after += amounts.after[1];
  op.columns.before += amounts.before[2];
  op.columns.after += amounts.after[2];
  // A window that lies in the padding alone is the Pad's business.
  for (const Window& window : {op.rows, op.columns}) {
    if (std::max(window.before, window.after) >= window.extent()) return {};
  }
  return with_first_operand(op, y, padded.operand(0));
}

/// Narrows the window to the taps that reach the image, and returns how many it lost in front.
int64_t trim_window(Window& window, int64_t length, int64_t positions) {
  const int64_t travel = (positions - 1) * window.stride;
  const auto whole_taps = [&](int64_t padding, int64_t past_image) {
    const int64_t idle = past_image > 0 ? ceil_div(past_image, window.dilation) : 0;
    return std::min({idle, padding / window.dilation, window.size - 1});
  };
  const int64_t back = whole_taps(window.after, window.extent() - window.before - length);
  window.size -= back;
  window.after -= back * window.dilation;
  const int64_t front = whole_taps(window.before, window.before - travel);
  window.size -= front;
  window.before -= front * window.dilation;
  return front;
}

}  // namespace

using namespace patterns;

Value drop_idle_taps(const Site& site) {
  const Value& y = site.value;
  if (!y.as<Conv>()) return {};
  Conv op = *y.as<Conv>();
  const Value& weights = y.operand(1);
  const int64_t top = trim_window(op.rows, y.operand(0).dim(1), y.dim(1));
  const int64_t left = trim_window(op.columns, y.operand(0).dim(2), y.dim(2));
  if (op.rows.size == weights.dim(2) && op.columns.size == weights.dim(3)) return {};
  return {op, {y.operand(0), slice(slice(weights, 2, top, op.rows.size), 3, left, op.columns.size), y.operand(2)}};
}

Value fold_into_weights(const Site& site) {
  const Value& y = site.value;
  Capture layer;
  Capture term;
  if (site.shares_operand || site.is_exact || !matches(y, op<Binary>(layer, constant(term)))) return {};
  return is_per_channel(*term) && y.type() == layer->type() ? with_term(*layer, y) : Value();
}

Value fold_through_transpose(const Site& site) {
  const Value& y = site.value;
  Capture layer;
  Capture planes;
  Capture term;
  if (site.shares_operand || site.is_exact) return {};
  if (!matches(y, op<Binary>(named(planes, op<Transpose>(layer)), constant(term)))) return {};
  const Dims& order = planes->as<Transpose>()->order;
  const bool is_per_plane = term->elements() == 1 || (term->rank() >= 3 && term->dim(-3) == term->elements());
  if (order != Dims{0, 3, 1, 2} || !is_per_plane || y.type() != planes->type()) return {};
  const Value folded = with_term(*layer, y);
  return folded ? transpose(folded, order) : Value();
}

Value fold_padding(const Site& site) {
  const Value& y = site.value;
  Capture x;
  Capture padded;
  Number fill;
  const auto padding = named(padded, op<Pad>(x, fill));
  if (!matches(y, either(op<Conv>(padding), op<Pool>(padding)))) return {};
  if (x->elements() == 0 || padded->dim(0) != x->dim(0) || padded->dim(3) != x->dim(3)) return {};
  if (const auto* conv = y.as<Conv>()) return *fill == 0 ? with_more_padding(y, *conv, *padded) : Value();
  const Pool& pool = *y.as<Pool>();
  return *fill == (pool.kind == ReduceKind::sum ? 0 : -INFINITY) ? with_more_padding(y, pool, *padded) : Value();
}

}  // namespace tercel::rules
