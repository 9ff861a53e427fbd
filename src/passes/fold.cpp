#include <algorithm>
#include <cmath>

#include "passes/rules.h"
#include "reference/reference.h"

namespace tercel::rules {
namespace {

/// `weights` with each output channel's multiplied by its factor.
Value scale_outputs(const Value& layer, const Value& weights, const Value& factors) {
  if (layer.as<Conv>()) return weights * reshape(factors, {factors.elements(), 1, 1, 1});
  const int64_t groups = layer.as<ConvTranspose>()->groups;
  const Shape by_group{groups, weights.dim(0) / groups, weights.dim(1), weights.dim(2) * weights.dim(3)};
  return reshape(reshape(weights, by_group) * reshape(factors, {groups, 1, weights.dim(1), 1}), weights.shape());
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
  std::vector<Value> operands(y.operands().begin(), y.operands().end());
  operands[0] = padded.operand(0);
  return {op, operands};
}

/// Narrows the window to the taps that reach the image, and returns how many it lost in front.
int64_t trim(Window& window, int64_t length, int64_t positions) {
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

Value drop_idle_taps(const Site& site) {
  const Value& y = site.value;
  if (!y.as<Conv>()) return {};
  Conv op = *y.as<Conv>();
  const Value& weights = y.operand(1);
  const int64_t top = trim(op.rows, y.operand(0).dim(1), y.dim(1));
  const int64_t left = trim(op.columns, y.operand(0).dim(2), y.dim(2));
  if (op.rows.size == weights.dim(2) && op.columns.size == weights.dim(3)) return {};
  return {op, {y.operand(0), slice(slice(weights, 2, top, op.rows.size), 3, left, op.columns.size), y.operand(2)}};
}

Value fold_into_weights(const Site& site) {
  const Value& y = site.value;
  if (!y.as<Binary>() || site.shares_operand) return {};
  const Value& layer = y.operand(0);
  const Value& term = y.operand(1);
  if (!(layer.as<Conv>() || layer.as<ConvTranspose>()) || y.type() != layer.type()) return {};
  if (!term.is_constant() || !is_per_channel(term) || !layer.operand(1).is_constant()) return {};

  const Value per_channel = broadcast(reshape(term, {term.elements()}), {layer.dim(-1)});
  Value weights = layer.operand(1);
  if (is(y, BinaryKind::mul)) {
    weights = scale_outputs(layer, weights, per_channel);
  } else if (!is(y, BinaryKind::add) && !is(y, BinaryKind::sub)) {
    return {};
  }
  Value folded(layer.op(), {layer.operand(0), weights, Value(y.op(), {layer.operand(2), per_channel})});
  folded.attribute_to(layer.origin());
  return folded;
}

Value fold_padding(const Site& site) {
  const Value& y = site.value;
  const Value& padded = y.operand(0);
  const auto* amounts = padded.as<Pad>();
  if (amounts == nullptr || !(y.as<Conv>() || y.as<Pool>()) || padded.operand(0).elements() == 0) return {};
  if (padded.dim(0) != padded.operand(0).dim(0) || padded.dim(3) != padded.operand(0).dim(3)) return {};
  const std::optional<double> fill = reference::scalar_value(padded.operand(1));
  if (const auto* conv = y.as<Conv>()) return fill == 0 ? with_more_padding(y, *conv, padded) : Value();
  const Pool& pool = *y.as<Pool>();
  return fill == (pool.kind == ReduceKind::sum ? 0 : -INFINITY) ? with_more_padding(y, pool, padded) : Value();
}

}  // namespace tercel::rules
