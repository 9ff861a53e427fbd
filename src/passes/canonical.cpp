#include <algorithm>

#include "base/elements.h"
#include "passes/rules.h"
#include "reference/reference.h"

namespace tercel::rules {
namespace {

/// For the inner operations of a replacement, since the rules that follow see only the outermost.
Value sunk(const Value& y) {
  const Value result = sink_layout({y});
  return result ? result : y;
}

}  // namespace

Value constants_last(const Site& site) {
  using enum BinaryKind;
  const Value& y = site.value;
  const bool commutes = is(y, add) || is(y, mul) || is(y, min) || is(y, max);
  return commutes && y.operand(0).is_constant() ? Value(y.op(), {y.operand(1), y.operand(0)}) : Value();
}

Value drop_identity(const Site& site) {
  using enum BinaryKind;
  const Value& y = site.value;
  const bool idle =
      number_in(y, mul) == 1 || number_in(y, div) == 1 || number_in(y, add) == 0 || number_in(y, sub) == 0;
  return idle ? y.operand(0) : Value();
}

Value expand_power(const Site& site) {
  const std::optional<double> exponent = number_in(site.value, BinaryKind::pow);
  if (!exponent || site.value.dtype() != DType::f32) return {};
  const Value& x = site.value.operand(0);
  if (*exponent == 1) return x;
  if (*exponent == 2) return x * x;
  if (*exponent == 3) return sunk(x * x) * x;
  if (*exponent == 0.5) return sqrt(x);
  return *exponent == -1 ? 1 / x : Value();
}

Value gather_as_slice(const Site& site) {
  const auto* op = site.value.as<Gather>();
  if (op == nullptr || !site.value.operand(1).is_constant()) return {};
  const Value& x = site.value.operand(0);
  const int64_t length = x.dim(op->axis);
  if (site.value.operand(1).elements() > length) return {};
  std::vector<int64_t> indices = to_vector<int64_t>(reference::evaluate(site.value.operand(1)));
  for (int64_t& index : indices) {
    if (index < -length || index >= length) return {};
    if (index < 0) index += length;
  }
  const int64_t step = indices.size() > 1 ? indices[1] - indices[0] : 1;
  const auto uneven = [&](int64_t before, int64_t after) { return after - before != step; };
  if (step == 0 || std::ranges::adjacent_find(indices, uneven) != indices.end()) return {};
  const Value part = slice(x, op->axis, indices[0], std::ssize(indices), step);
  return reshape(part == x ? x : sunk(part), site.value.shape());
}

Value matmul_as_conv(const Site& site) {
  const Value& y = site.value;
  if (!y.as<MatMul>() || y.dtype() != DType::f32) return {};
  const Value& a = y.operand(0);
  const Value& b = y.operand(1);
  const int64_t depth = b.dim(-2);
  const int64_t width = b.dim(-1);
  if (!b.is_constant() || depth == 0 || b.elements() != depth * width) return {};
  const Shape image = a.rank() <= 4 ? with_rank(a.shape(), 4) : Shape{1, 1, a.elements() / depth, depth};
  const Value weights = reshape(transpose(reshape(b, {depth, width}), {1, 0}), {width, depth, 1, 1});
  return reshape({Conv{}, {reshape(a, image), weights, full({width}, 0, DType::f32)}}, y.shape());
}

Value drop_broadcast(const Site& site) {
  const Value& y = site.value;
  if (!y.as<Binary>()) return {};
  const auto source = [](const Value& x) { return x.as<Broadcast>() ? x.operand(0) : x; };
  const Value& a = y.operand(0);
  const Value& b = y.operand(1);
  if (b.as<Broadcast>() && a.shape() == y.shape()) return {y.op(), {a, source(b)}};
  if (a.as<Broadcast>() && b.shape() == y.shape()) return {y.op(), {source(a), b}};
  return {};
}

Value select_on_comparison(const Site& site) {
  const Value& y = site.value;
  if (y.dtype() != DType::f32 || !(y.as<Select>() || y.as<Cast>())) return {};
  const Value& condition = y.operand(0);
  if (y.as<Cast>()) return condition.as<Compare>() ? select(condition, scalar_like(1, y), scalar_like(0, y)) : Value();
  return is(condition, UnaryKind::invert) ? select(condition.operand(0), y.operand(2), y.operand(1)) : Value();
}

Value rejoin_slices(const Site& site) {
  const auto* op = site.value.as<Concat>();
  if (op == nullptr) return {};
  std::vector<Value> parts;
  for (const Value& part : site.value.operands()) {
    parts.push_back(part);
    if (!part.as<Slice>()) continue;
    // Goes back over the slices that lead up to this one, in the hope of reaching the start of what they cut.
    const Value& whole = part.operand(0);
    int64_t end = whole.dim(op->axis);
    auto first = parts.end();
    while (end > 0 && first != parts.begin()) {
      const int64_t length = first[-1].dim(op->axis);
      if (length > end || !same(first[-1], slice(whole, op->axis, end - length, length))) break;
      end -= length;
      --first;
    }
    if (end == 0 && first != parts.end()) parts.insert(parts.erase(first, parts.end()), whole);
  }
  return parts.size() < site.value.operands().size() ? concat(parts, op->axis) : Value();
}

}  // namespace tercel::rules
