#include "devices/cuda/plan/half.h"

#include <algorithm>
#include <cmath>

#include "devices/cuda/layers/layer.h"
#include "passes/rewrite.h"
#include "reference/reference.h"

namespace tercel::cuda {
namespace {

bool is_widened(const Value& value) {
  return value.as<Cast>() && value.dtype() == DType::f32 && value.operand(0).dtype() == DType::f16;
}

Value narrowed(const Value& value) { return is_widened(value) ? value.operand(0) : cast(value, DType::f16); }

bool is_product(const Value& value) { return value.as<Conv>() || value.as<ConvTranspose>() || value.as<MatMul>(); }

/// Sums of many terms, quotients, powers and squares soon pass 65504.
bool stays_in_range(const Value& value) {
  if (const auto* op = value.as<Unary>()) {
    return op->kind != UnaryKind::exp && op->kind != UnaryKind::sinh && op->kind != UnaryKind::cosh;
  }
  if (is(value, BinaryKind::mul)) return !same(value.operand(0), value.operand(1));
  if (is(value, BinaryKind::div)) return value.operand(1).is_constant();
  if (const auto* op = value.as<Reduce>()) return op->kind != ReduceKind::sum && op->kind != ReduceKind::product;
  if (const auto* op = value.as<Pool>()) return op->kind == ReduceKind::max;
  return (value.as<Binary>() && !is(value, BinaryKind::pow)) || value.as<Select>() || value.as<Reshape>() ||
         value.as<Transpose>() || value.as<Slice>() || value.as<Broadcast>() || value.as<Concat>() || value.as<Pad>() ||
         value.as<Gather>() || value.as<Softmax>() || value.as<Normalize>() || value.as<Resample>();
}

/// A mask of -1e9 would become infinite, and an epsilon of 1e-12 nothing.
bool survives_narrowing(const Value& constant) {
  constexpr float kLargest = 65504;
  constexpr float kSmallestNormal = 0x1p-14F;
  const float least = constant.elements() == 1 ? kSmallestNormal : 0;
  const Tensor elements = reference::evaluate(constant);
  return std::ranges::all_of(elements.values<const float>(), [&](float number) {
    return number == 0 || !std::isfinite(number) || (std::abs(number) >= least && std::abs(number) <= kLargest);
  });
}

/// op(f32(x), c) -> f32(op(x, f16(c))), so each widening sinks until something needs it.
Value sink_widening(const Site& site) {
  const Value& y = site.value;
  if (y.as<Cast>() && y.dtype() == DType::f16 && is_widened(y.operand(0))) return y.operand(0).operand(0);
  if (y.dtype() != DType::f32 || !(is_product(y) || stays_in_range(y))) return {};
  // Sums of codes are far beyond its range.
  if (is_product(y) && holds_integers(y.operand(1))) return {};

  std::vector<Value> operands(y.operands().begin(), y.operands().end());
  const std::span data = std::span(operands).first(y.as<Resample>() ? 1 : operands.size());
  const auto is_wide = [](const Value& x) { return x.dtype() == DType::f32 && !x.is_constant() && !is_widened(x); };
  const auto is_spoilt = [](const Value& x) {
    return x.dtype() == DType::f32 && x.is_constant() && !survives_narrowing(x);
  };
  if (!is_product(y) && (std::ranges::none_of(data, is_widened) || std::ranges::any_of(data, is_wide) ||
                         std::ranges::any_of(data, is_spoilt))) {
    return {};
  }
  for (Value& operand : data) {
    if (operand.dtype() == DType::f32) operand = narrowed(operand);
  }
  const Value half(y.op(), operands);
  return half.as<Reshape>() || role_of(half) != Fusion::Role::none ? cast(half, DType::f32) : Value();
}

}  // namespace

Graph in_half_precision(Graph graph) {
  static constexpr Rule kRules[] = {sink_widening};
  return rewrite(std::move(graph), kRules);
}

}  // namespace tercel::cuda
