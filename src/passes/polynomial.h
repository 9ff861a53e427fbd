#pragma once

// Exporters spread a formula's constants over its sums, products and quotients in many ways. These see through that.

#include <array>
#include <cmath>

#include "passes/pattern.h"

namespace tercel::patterns {

/// Exporters write their constants with six or seven digits.
inline bool near(double a, double b) { return std::abs(a - b) <= 5e-6 * std::abs(b); }

/// Coefficients of 1, x, x^2 and x^3.
using Cubic = std::array<double, 4>;

/// Whether a few sums and products make `y` that polynomial in `x`.
bool is_polynomial(const Value& y, const Value& x, const Cubic& coefficients);

/// A value as `core * scale + shift`.
struct Affine {
  const Value* core;
  double scale = 1;
  double shift = 0;
};

Affine as_affine(const Value& y);

/// Matches a polynomial in `x`, which a pattern to its left has to capture.
inline auto polynomial(Capture& x, const Cubic& coefficients) {
  return Pattern(
      [&x, coefficients](const Value& y, Rest rest) { return is_polynomial(y, *x, coefficients) && rest(); });
}

/// Matches `scale * (offset + core)`.
auto scaled_sum(Number& scale, double offset, Term auto&& core) {
  return Pattern([&scale, offset, inner = pattern_of(core)](const Value& y, Rest rest) {
    const Affine form = as_affine(y);
    return near(form.shift, form.scale * offset) &&
           inner.fits(*form.core, [&] { return scale.bind(form.scale, rest); });
  });
}

/// Matches `scale * core`.
auto scaled(Number& scale, Term auto&& core) { return scaled_sum(scale, 0, core); }

}  // namespace tercel::patterns
