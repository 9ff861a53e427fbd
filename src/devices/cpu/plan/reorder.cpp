#include "devices/cpu/plan/reorder.h"

#include <algorithm>
#include <cmath>

#include "base/elements.h"
#include "passes/rules.h"
#include "reference/reference.h"

namespace tercel::cpu {
namespace {

/// Whether a Resample gives a constant image that constant again.
bool keeps_level(const Value& resampled) {
  for (size_t table = 2; table < resampled.operands().size(); table += 2) {
    const Value& weights = resampled.operand(table);
    const auto is_one = [](double sum) { return std::abs(sum - 1) < 1e-6; };
    if (weights.dim(1) > 1 &&
        !std::ranges::all_of(to_vector<double>(reference::evaluate(reduce(ReduceKind::sum, weights, {1}))), is_one))
      return false;
  }
  return true;
}

}  // namespace

Value order_channels_for_shuffle(const Site& site) {
  const Value& y = site.value;
  if (!y.as<Transpose>() || y.dtype() != DType::f32 || y.elements() == 0 || !y.operand(0).as<Reshape>()) return {};
  const Value& split = y.operand(0);
  const Value& made = split.operand(0);
  const bool has_activation = made.as<Unary>() || number_in(made, BinaryKind::max);
  if (site.private_depth < (has_activation ? 3 : 2)) return {};
  const Value& conv = has_activation ? made.operand(0) : made;
  if (!conv.as<Conv>() || conv.as<Conv>()->groups > 1 || conv.as<Conv>()->lacks_taps()) return {};
  if (!conv.operand(1).is_constant() || !conv.operand(2).is_constant() || made.shape() != conv.shape()) return {};
  int first = split.rank();
  while (first > 0 && subrange(split.shape(), first, split.rank()).elements() < conv.dim(3)) --first;
  const Shape parts = subrange(split.shape(), first, split.rank());
  Dims order;
  for (const int64_t axis : y.as<Transpose>()->order) {
    if (axis >= first) order.push_back(axis - first);
  }
  if (parts.elements() != conv.dim(3) || first == 0 || y.as<Transpose>()->order[-1] < first ||
      order[-1] == parts.rank() - 1)
    return {};

  const auto reordered = [&](const Value& x) {
    return reshape(transpose(reshape(x, joined(parts, {x.elements() / conv.dim(3)})), joined(order, {parts.rank()})),
                   x.shape());
  };
  Value result(conv.op(), {conv.operand(0), reordered(conv.operand(1)), reordered(conv.operand(2))});
  result.attribute_to(conv.origin());
  if (has_activation) result = with_first_operand(made.op(), made, result);
  Dims back = all_axes(first);
  for (const int64_t axis : inverted(order)) back.push_back(first + axis);
  result = reshape(result, joined(subrange(split.shape(), 0, first), permuted(parts, order)));
  return transpose(transpose(result, back), y.as<Transpose>()->order);
}

Value enlarge_after_conv(const Site& site) {
  const Value& y = site.value;
  const auto* op = y.as<Conv>();
  if (op == nullptr || y.dtype() != DType::f32 || y.elements() == 0 || site.shares_operand || site.is_exact ||
      op->rows != Window() || op->columns != Window())
    return {};
  const Value& large = y.operand(0);
  if (!large.as<Resample>() || large.as<Resample>()->axes != Dims{1, 2} || y.dim(3) > 2 * large.dim(3)) return {};
  if (large.elements() < 2 * large.operand(0).elements() || holds_integers(y.operand(1)) || !keeps_level(large))
    return {};
  const Value small = with_first_operand(*op, y, large.operand(0));
  small.attribute_to(y.origin());
  return with_first_operand(large.op(), large, small);
}

Value sink_activation(const Site& site) {
  const Value& y = site.value;
  const bool is_activation = y.as<Unary>() || (y.as<Binary>() && y.operand(1).elements() == 1);
  return is_activation && y.operand(0).as<Reshape>() && !site.shares_operand ? rules::sink_layout(site) : Value();
}

}  // namespace tercel::cpu
