#include <cmath>
#include <numbers>

#include "passes/polynomial.h"
#include "passes/rules.h"

namespace tercel::rules {

using namespace patterns;

Value gated_activation(const Site& site) {
  const Value& y = site.value;
  if (!is(y, BinaryKind::mul) || y.dtype() != DType::f32 || y.operand(1).is_constant()) return {};
  Capture x;
  Number a;
  Number b;
  const auto ax = either(x, x * a);
  const auto activation = [&](UnaryKind kind, double gain) {
    const double factor = (a ? *a : 1) * *b * gain;
    return near(factor, 1) ? unary(kind, *x) : unary(kind, *x) * factor;
  };

  if (matches(y, ax * scaled(b, sigmoid(x)))) return activation(UnaryKind::silu, 1);

  if (matches(y, ax * scaled_sum(b, 1, erf(polynomial(x, {0, 1 / std::numbers::sqrt2})))))
    return activation(UnaryKind::gelu, 2);

  const double slope = std::sqrt(2 / std::numbers::pi);
  if (matches(y, ax * scaled_sum(b, 1, tanh(polynomial(x, {0, slope, 0, slope * 0.044715})))))
    return activation(UnaryKind::gelu_tanh, 2);

  if (site.is_exact) return {};
  Capture ramp;
  Number top;
  const auto is_hard_sigmoid = [&] { return *top > 0 && is_polynomial(*ramp, *x, {*top / 2, *top / 6}); };
  if (matches(y, ax * scaled(b, clamp(ramp, 0, top)), is_hard_sigmoid)) return activation(UnaryKind::hard_swish, *top);
  return {};
}

Value merge_factors(const Site& site) {
  const Value& y = site.value;
  if (y.dtype() != DType::f32 || site.is_exact) return {};
  Capture x;
  Number a;
  Number b;
  if (matches(y, x * a / a, [&] { return std::isnormal(*a); })) return *x;
  const auto stays_normal = [&] { return std::isnormal(*a) && std::isnormal(static_cast<float>(*a * *b)); };
  return matches(y, x * a * b, stays_normal) ? *x * (*a * *b) : Value();
}

Value standardization(const Site& site) {
  Capture x;
  Capture centred;
  Axes axes;
  Number epsilon;
  const auto formula = named(centred, x - mean(x, axes)) / sqrt(mean(centred * centred, axes) + epsilon);
  return matches(site.value, formula) ? normalize(*x, *axes, *epsilon) : Value();
}

}  // namespace tercel::rules
