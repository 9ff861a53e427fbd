#include "passes/polynomial.h"

#include <algorithm>

namespace tercel::patterns {
namespace {

constexpr int kMaxPolynomialDepth = 6;
constexpr int kMaxAffineSteps = 4;

Cubic sum_of(Cubic a, const Cubic& b) {
  for (size_t i = 0; i < a.size(); ++i) a[i] += b[i];
  return a;
}

/// Nothing if its degree is over 3.
std::optional<Cubic> product_of(const Cubic& a, const Cubic& b) {
  Cubic product{};
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < b.size(); ++j) {
      const double term = a[i] * b[j];
      if (term == 0) continue;
      if (i + j >= product.size()) return std::nullopt;
      product[i + j] += term;
    }
  }
  return product;
}

std::optional<Cubic> cubic_in(const Value& y, const Value& x, int depth) {
  using enum BinaryKind;
  if (same(y, x)) return Cubic{0, 1};
  if (depth == 0 || y.is_constant() || !(is(y, add) || is(y, mul) || is(y, div))) return std::nullopt;
  const std::optional<Cubic> a = cubic_in(y.operand(0), x, depth - 1);
  if (!a) return std::nullopt;
  const std::optional<double> number = reference::scalar_value(y.operand(1));
  if (is(y, div)) return number ? product_of(*a, {1 / *number}) : std::nullopt;
  const std::optional<Cubic> b = number ? Cubic{*number} : cubic_in(y.operand(1), x, depth - 1);
  if (!b) return std::nullopt;
  return is(y, add) ? sum_of(*a, *b) : product_of(*a, *b);
}

}  // namespace

bool is_polynomial(const Value& y, const Value& x, const Cubic& coefficients) {
  const std::optional<Cubic> found = y.type() == x.type() ? cubic_in(y, x, kMaxPolynomialDepth) : std::nullopt;
  return found && std::ranges::equal(*found, coefficients, near);
}

Affine as_affine(const Value& y) {
  Affine form{&y};
  for (int step = 0; step < kMaxAffineSteps; ++step) {
    Capture x;
    Number c;
    if (matches(*form.core, x * c)) {
      form.scale *= *c;
    } else if (matches(*form.core, x / c)) {
      form.scale /= *c;
    } else if (matches(*form.core, x + c)) {
      form.shift += form.scale * *c;
    } else {
      break;
    }
    form.core = &*x;
  }
  return form;
}

}  // namespace tercel::patterns
