#pragma once

// The element-wise operators on floats. A boolean is 0 or 1 here.

#include "devices/cuda/kernels/quads.h"
#include "graph/ops.h"

namespace tercel::cuda {

/// This and `max_or_nan` give NaN if either operand is.
TERCEL_KERNEL_CODE float min_or_nan(float a, float b) {
#if __CUDA_ARCH__ >= 800
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
#else
  return b < a || std::isnan(b) ? b : a;
#endif
}

TERCEL_KERNEL_CODE float max_or_nan(float a, float b) {
#if __CUDA_ARCH__ >= 800
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
#else
  return b > a || std::isnan(b) ? b : a;
#endif
}

TERCEL_KERNEL_CODE float logistic(float x) {
#ifdef __CUDA_ARCH__
  // This is within 2 ulp. A correctly rounded quotient takes a dozen instructions.
  return __fdividef(1, 1 + expf(-x));
#else
  return 1 / (1 + expf(-x));
#endif
}

TERCEL_KERNEL_CODE float silu(float x) { return x * logistic(x); }
TERCEL_KERNEL_CODE float gelu(float x) { return 0.5F * x * (1 + erff(x * 0.70710678F)); }
TERCEL_KERNEL_CODE float gelu_tanh(float x) { return x * logistic(1.5957691F * (x + 0.044715F * x * x * x)); }
TERCEL_KERNEL_CODE float hard_swish(float x) { return x * clamped(x * (1.0F / 6) + 0.5F, 0.0F, 1.0F); }

// Inlined four times over in every kernel, the long and seldom used functions would be most of the plugin's code.
TERCEL_RARE_KERNEL_CODE float apply_rare(UnaryKind kind, float x) {
  switch (kind) {
    case UnaryKind::sign: return x > 0 ? 1 : x < 0 ? -1 : fabsf(x);
    case UnaryKind::invert: return 1 - x;
    case UnaryKind::floor: return floorf(x);
    case UnaryKind::ceil: return ceilf(x);
    case UnaryKind::round: return rintf(x);
    case UnaryKind::log: return logf(x);
    case UnaryKind::erf: return erff(x);
    case UnaryKind::sin: return sinf(x);
    case UnaryKind::cos: return cosf(x);
    case UnaryKind::tan: return tanf(x);
    case UnaryKind::asin: return asinf(x);
    case UnaryKind::acos: return acosf(x);
    case UnaryKind::atan: return atanf(x);
    case UnaryKind::sinh: return sinhf(x);
    case UnaryKind::cosh: return coshf(x);
    case UnaryKind::asinh: return asinhf(x);
    case UnaryKind::acosh: return acoshf(x);
    case UnaryKind::atanh: return atanhf(x);
    case UnaryKind::softplus: return max_or_nan(x, 0) + log1pf(expf(-fabsf(x)));
    default: return gelu_tanh(x);
  }
}

TERCEL_RARE_KERNEL_CODE float apply_rare(BinaryKind kind, float a, float b) {
  if (kind == BinaryKind::pow) return powf(a, b);
  const float remainder = fmodf(a, b);
  return kind == BinaryKind::mod && remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

TERCEL_KERNEL_CODE Quad apply(UnaryKind kind, const Quad& x) {
  const auto each = [&](auto function) { return quad_of([&](int lane) { return function(x.of[lane]); }); };
  switch (kind) {
    case UnaryKind::abs: return each([](float v) { return fabsf(v); });
    case UnaryKind::neg: return each([](float v) { return -v; });
    case UnaryKind::sqrt: return each([](float v) { return sqrtf(v); });
    case UnaryKind::exp: return each([](float v) { return expf(v); });
    case UnaryKind::tanh: return each([](float v) { return tanhf(v); });
    case UnaryKind::sigmoid: return each([](float v) { return logistic(v); });
    case UnaryKind::silu: return each([](float v) { return silu(v); });
    case UnaryKind::gelu: return each([](float v) { return gelu(v); });
    case UnaryKind::hard_swish: return each([](float v) { return hard_swish(v); });
    default: return each([&](float v) { return apply_rare(kind, v); });
  }
}

TERCEL_KERNEL_CODE Quad apply(BinaryKind kind, const Quad& x, const Quad& y) {
  const auto each = [&](auto function) { return quad_of([&](int lane) { return function(x.of[lane], y.of[lane]); }); };
  switch (kind) {
    case BinaryKind::add: return each([](float a, float b) { return a + b; });
    case BinaryKind::sub: return each([](float a, float b) { return a - b; });
    case BinaryKind::bit_and:
    case BinaryKind::mul: return each([](float a, float b) { return a * b; });
    case BinaryKind::div: return each([](float a, float b) { return a / b; });
    case BinaryKind::min: return each([](float a, float b) { return min_or_nan(a, b); });
    case BinaryKind::bit_or:
    case BinaryKind::max: return each([](float a, float b) { return max_or_nan(a, b); });
    case BinaryKind::prelu: return each([](float a, float b) { return a < 0 ? a * b : a; });
    case BinaryKind::bit_xor: return each([](float a, float b) { return fabsf(a - b); });
    default: return each([&](float a, float b) { return apply_rare(kind, a, b); });
  }
}

template <class T>
TERCEL_KERNEL_CODE bool holds(CompareKind kind, T a, T b) {
  return (kind != CompareKind::less && a == b) || (kind != CompareKind::equal && a < b);
}

}  // namespace tercel::cuda
