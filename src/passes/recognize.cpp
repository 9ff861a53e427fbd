#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "passes/rules.h"

namespace tercel::rules {
namespace {

/// Coefficients of 1, x, x^2 and x^3.
using Cubic = std::array<double, 4>;

/// Exporters write their constants with six or seven digits.
bool near(double a, double b) { return std::abs(a - b) <= 5e-6 * std::abs(b); }

/// `y` as a polynomial in `x`, if a few sums and products make it one.
std::optional<Cubic> cubic_in(const Value& y, const Value& x, int depth = 6);

/// A value as `core * scale + shift`.
struct Affine {
  Value core;
  double scale = 1;
  double shift = 0;
};

Affine as_affine(const Value& y) {
  constexpr int kMaxSteps = 4;
  Affine form{y};
  for (int step = 0; step < kMaxSteps; ++step, form.core = Value(form.core.operand(0))) {
    if (const auto factor = number_in(form.core, BinaryKind::mul)) {
      form.scale *= *factor;
    } else if (const auto divisor = number_in(form.core, BinaryKind::div)) {
      form.scale /= *divisor;
    } else if (const auto term = number_in(form.core, BinaryKind::add)) {
      form.shift += form.scale * *term;
    } else {
      break;
    }
  }
  return form;
}

std::optional<Cubic> cubic_in(const Value& y, const Value& x, int depth) {
  if (same(y, x)) return Cubic{0, 1};
  if (depth == 0 || !y.as<Binary>() || y.is_constant()) return std::nullopt;
  const std::optional<Cubic> a = cubic_in(y.operand(0), x, depth - 1);
  if (!a) return std::nullopt;
  const bool divides = is(y, BinaryKind::div);
  const std::optional<double> number = number_in(y, y.as<Binary>()->kind);
  if (divides && !number) return std::nullopt;
  const std::optional<Cubic> b = number ? Cubic{divides ? 1 / *number : *number} : cubic_in(y.operand(1), x, depth - 1);
  if (!b || !(divides || is(y, BinaryKind::mul) || is(y, BinaryKind::add))) return std::nullopt;
  Cubic result{};
  for (int i = 0; i < 4; ++i) {
    if (is(y, BinaryKind::add)) {
      result[i] = (*a)[i] + (*b)[i];
      continue;
    }
    for (int j = 0; j < 4; ++j) {
      const double term = (*a)[i] * (*b)[j];
      if (term != 0 && i + j >= 4) return std::nullopt;
      if (term != 0) result[i + j] += term;
    }
  }
  return result;
}

bool equals(const Value& y, const Value& x, const Cubic& wanted) {
  const std::optional<Cubic> found = cubic_in(y, x);
  return found && std::ranges::equal(*found, wanted, near);
}

Value scaled(const Value& x, double factor) { return near(factor, 1) ? x : x * factor; }

/// `x * factor * gate` as one activation.
Value activation(const Value& x, double factor, const Affine& gate) {
  using enum UnaryKind;
  const Value& core = gate.core;
  const double scale = factor * gate.scale;
  if (near(gate.shift, gate.scale)) {
    const double slope = std::sqrt(2 / std::numbers::pi);
    if (is(core, erf) && equals(core.operand(0), x, {0, 1 / std::numbers::sqrt2}))
      return scaled(unary(gelu, x), 2 * scale);
    if (is(core, tanh) && equals(core.operand(0), x, {0, slope, 0, slope * 0.044715})) {
      return scaled(unary(gelu_tanh, x), 2 * scale);
    }
  }
  if (gate.shift != 0) return {};
  if (is(core, sigmoid) && same(core.operand(0), x)) return scaled(unary(silu, x), scale);
  if (!core.as<Binary>()) return {};
  const Value& inner = core.operand(0);
  const bool low_first = is(core, BinaryKind::min);
  const auto low = number_in(low_first ? inner : core, BinaryKind::max);
  const auto high = number_in(low_first ? core : inner, BinaryKind::min);
  if (low != 0 || !high || *high <= 0 || !equals(inner.operand(0), x, {*high / 2, *high / 6})) return {};
  return scaled(unary(hard_swish, x), scale * *high);
}

const Dims* mean_axes(const Value& y) {
  const auto* op = y.as<Reduce>();
  return op != nullptr && op->kind == ReduceKind::mean ? &op->axes : nullptr;
}

}  // namespace

Value gated_activation(const Site& site) {
  const Value& y = site.value;
  if (!is(y, BinaryKind::mul) || y.dtype() != DType::f32 || y.operand(1).is_constant()) return {};
  for (const int side : {0, 1}) {
    const Value& x = y.operand(side);
    const Affine gate = as_affine(y.operand(1 - side));
    if (Value found = activation(x, 1, gate)) return found;
    const std::optional<double> factor = number_in(x, BinaryKind::mul);
    if (Value found = factor ? activation(x.operand(0), *factor, gate) : Value()) return found;
  }
  return {};
}

Value merge_factors(const Site& site) {
  const Value& y = site.value;
  if (y.dtype() != DType::f32 || !y.as<Binary>()) return {};
  const std::optional<double> first = number_in(y.operand(0), BinaryKind::mul);
  if (!first || !std::isnormal(*first)) return {};
  const Value& x = y.operand(0).operand(0);
  if (number_in(y, BinaryKind::div) == *first) return x;
  const std::optional<double> second = number_in(y, BinaryKind::mul);
  return second && std::isnormal(static_cast<float>(*first * *second)) ? x * (*first * *second) : Value();
}

Value standardization(const Site& site) {
  const Value& y = site.value;
  if (!is(y, BinaryKind::div) || !is(y.operand(0), BinaryKind::sub) || !is(y.operand(1), UnaryKind::sqrt)) return {};
  const Value& centred = y.operand(0);
  const std::optional<double> epsilon = number_in(y.operand(1).operand(0), BinaryKind::add);
  if (!epsilon) return {};
  const Value& x = centred.operand(0);
  const Value& variance = y.operand(1).operand(0).operand(0);
  const Dims* axes = mean_axes(variance);
  const Value& mean = centred.operand(1);
  if (axes == nullptr || mean_axes(mean) == nullptr || *mean_axes(mean) != *axes || !same(mean.operand(0), x))
    return {};
  const Value& squares = variance.operand(0);
  const bool is_square =
      is(squares, BinaryKind::mul) && same(squares.operand(0), centred) && same(squares.operand(1), centred);
  return is_square ? normalize(x, *axes, *epsilon) : Value();
}

}  // namespace tercel::rules
