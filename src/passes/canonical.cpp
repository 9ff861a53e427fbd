#include <algorithm>

#include "base/elements.h"
#include "passes/pattern.h"
#include "passes/rules.h"
#include "reference/reference.h"

namespace tercel::rules {
namespace {

/// For the inner operations of a replacement, since the rules that follow see only the outermost.
Value with_layout_sunk(const Value& y) {
  const Value result = sink_layout({y});
  return result ? result : y;
}

}  // namespace

using namespace patterns;

Value constants_last(const Site& site) {
  const Value& y = site.value;
  const bool swaps = y.as<Binary>() && commutes(y.as<Binary>()->kind) && y.operand(0).is_constant();
  return swaps ? Value(y.op(), {y.operand(1), y.operand(0)}) : Value();
}

Value drop_identity(const Site& site) {
  Capture x;
  return matches(site.value, either(x * 1, x / 1, x + 0, x - 0)) ? *x : Value();
}

Value expand_power(const Site& site) {
  Capture base;
  Number exponent;
  if (site.value.dtype() != DType::f32 || !matches(site.value, pow(base, exponent))) return {};
  const Value& x = *base;
  if (*exponent == 1) return x;
  if (*exponent == 2) return x * x;
  if (*exponent == 3) return with_layout_sunk(x * x) * x;
  if (*exponent == 0.5) return sqrt(x);
  return *exponent == -1 ? 1 / x : Value();
}

Value gather_as_slice(const Site& site) {
  Capture source;
  Capture places;
  if (!matches(site.value, op<Gather>(source, constant(places)))) return {};
  const Value& x = *source;
  const int axis = site.value.as<Gather>()->axis;
  const int64_t length = x.dim(axis);
  if (places->elements() > length) return {};
  std::vector<int64_t> indices = to_vector<int64_t>(reference::evaluate(*places));
  for (int64_t& index : indices) {
    if (index < -length || index >= length) return {};
    if (index < 0) index += length;
  }
  const int64_t step = indices.size() > 1 ? indices[1] - indices[0] : 1;
  const auto uneven = [&](int64_t before, int64_t after) { return after - before != step; };
  if (step == 0 || std::ranges::adjacent_find(indices, uneven) != indices.end()) return {};
  const Value part = slice(x, axis, indices[0], std::ssize(indices), step);
  return reshape(part == x ? x : with_layout_sunk(part), site.value.shape());
}

Value matmul_as_conv(const Site& site) {
  const Value& y = site.value;
  Capture a;
  Capture b;
  if (!matches(y, op<MatMul>(a, constant(b)))) return {};
  if (y.dtype() != DType::f32 && !b->as<Dequantize>()) return {};
  const int64_t depth = b->dim(-2);
  const int64_t width = b->dim(-1);
  if (depth == 0 || b->elements() != depth * width) return {};
  const Shape image = a->rank() <= 4 ? with_rank(a->shape(), 4) : Shape{1, 1, a->elements() / depth, depth};
  const Value weights = reshape(transpose(reshape(*b, {depth, width}), {1, 0}), {width, depth, 1, 1});
  return reshape({Conv{}, {reshape(*a, image), weights, full({width}, 0, y.dtype())}}, y.shape());
}

Value drop_broadcast(const Site& site) {
  const Value& y = site.value;
  Capture whole;
  Capture small;
  const auto keeps_shape = [&] { return whole->shape() == y.shape(); };
  if (matches(y, op<Binary>(whole, op<Broadcast>(small)), keeps_shape)) return {y.op(), {*whole, *small}};
  if (matches(y, op<Binary>(op<Broadcast>(small), whole), keeps_shape)) return {y.op(), {*small, *whole}};
  return {};
}

Value select_on_comparison(const Site& site) {
  const Value& y = site.value;
  if (y.dtype() != DType::f32) return {};
  Capture c;
  Capture a;
  Capture b;
  if (matches(y, op<Cast>(named(c, op<Compare>())))) return select(*c, scalar_like(1, y), scalar_like(0, y));
  if (matches(y, op<Select>(invert(c), a, b))) return select(*c, *b, *a);
  return {};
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
