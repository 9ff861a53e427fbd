// Transcendental functions, to within a few units in the last place. The polynomials are minimax fits, with the lowest
// power first.

#if defined(TERCEL_CPU_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TERCEL_CPU_MATH_INL_H
#undef TERCEL_CPU_MATH_INL_H
#else
#define TERCEL_CPU_MATH_INL_H
#endif

#include <hwy/contrib/math/math-inl.h>

#include <cmath>
#include <numbers>

#include "devices/cpu/kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::cpu::HWY_NAMESPACE::math {

inline constexpr float kLog2e = std::numbers::log2e_v<float>;

template <size_t kCount>
HWY_INLINE Vector polynomial(Vector x, const float (&coefficients)[kCount]) {
  Vector sum = splat(coefficients[kCount - 1]);
  TERCEL_UNROLL
  for (size_t power = kCount - 1; power > 0; --power) sum = hn::MulAdd(sum, x, splat(coefficients[power - 1]));
  return sum;
}

/// x * 2^whole, for whole numbers from -127 to 128. The lowest may give 0, and the highest infinity.
HWY_INLINE Vector times_power_of_two(Vector x, Vector whole) {
#if HWY_TARGET <= HWY_AVX3
  return Vector{_mm512_scalef_ps(x.raw, whole.raw)};
#else
  // Adding 2^23 leaves the biased exponent in the lowest bits.
  const auto biased = hn::BitCast(hn::RebindToSigned<Floats>(), whole + splat(0x1p23F + 127));
  return x * hn::BitCast(Floats(), hn::ShiftLeft<23>(biased));
#endif
}

/// 2^x. It may overflow half a step early.
HWY_INLINE Vector exp2(Vector x) {
#if HWY_TARGET <= HWY_AVX3
  // These instructions take any exponent, and give an infinite one no fraction.
  const Vector fraction{_mm512_reduce_ps(x.raw, _MM_FROUND_TO_NEAREST_INT)};
  const Vector whole = x - fraction;
#else
  x = clamped(x, splat(-127), splat(128));
  const Vector whole = hn::Round(x);
  const Vector fraction = x - whole;
#endif
  return times_power_of_two(
      polynomial(fraction, {1.0F, 0.693146978F, 0.240222421F, 0.0555073375F, 0.00967151291F, 0.00132647269F}), whole);
}

HWY_INLINE Vector exp(Vector x) {
  x = clamped(x, splat(-89), splat(89));
  const Vector whole = clamped(hn::Round(x * splat(kLog2e)), splat(-127), splat(128));
  // ln 2 in two parts, the first so short that its product is exact.
  const Vector rest = hn::NegMulAdd(whole, splat(-2.12194440e-4F), hn::NegMulAdd(whole, splat(0.693359375F), x));
  const Vector power =
      polynomial(rest, {1.0F, 0.999999707F, 0.499991493F, 0.166676365F, 0.0418979656F, 0.00829030803F});
  const auto top = whole > splat(127);
  return times_power_of_two(hn::IfThenElse(top, power + power, power), hn::IfThenElse(top, splat(127), whole));
}

/// For positive, normal numbers only, and to six digits. That takes a third of the time of `log`.
HWY_INLINE Vector quick_log2(Vector x) {
  const hn::RebindToSigned<Floats> ints;
  const auto bits = hn::BitCast(ints, x);
  // The fraction that remains lies between the roots of 1/2 and of 2.
  const auto whole = hn::ShiftRight<23>(bits - hn::BitCast(ints, splat(std::numbers::sqrt2_v<float> / 2)));
  const Vector rest = hn::BitCast(Floats(), bits - hn::ShiftLeft<23>(whole)) - splat(1);
  const Vector slope = polynomial(
      rest, {1.44269645F, -0.721363576F, 0.480626764F, -0.359371629F, 0.29569959F, -0.269320401F, 0.171624532F});
  return hn::MulAdd(rest, slope, hn::ConvertTo(Floats(), whole));
}

HWY_INLINE Vector log(Vector x) {
  const Vector special = hn::IfThenElse(x == splat(0), splat(-Finish::kInfinity), hn::Sqrt(x));
  return hn::IfThenElse(hn::And(x > splat(0), x < splat(Finish::kInfinity)), hn::Log(Floats(), x), special);
}

/// `quick`, but for the lanes in which `x` is beyond the range of Highway's sine and cosine.
HWY_INLINE Vector mended(Vector quick, Vector x, float (*exact)(float)) {
  constexpr float kRange = 39'000;
  if (HWY_LIKELY(hn::AllTrue(Floats(), hn::Abs(x) < splat(kRange)))) return quick;
  float given[kLanes];
  float results[kLanes];
  store(x, given);
  store(quick, results);
  for (int i = 0; i < kLanes; ++i) results[i] = std::abs(given[i]) < kRange ? results[i] : exact(given[i]);
  return load(results);
}

HWY_INLINE Vector sin(Vector x) { return mended(hn::Sin(Floats(), x), x, sinf); }
HWY_INLINE Vector cos(Vector x) { return mended(hn::Cos(Floats(), x), x, cosf); }

/// numerator / (1 + 2^exponent).
HWY_INLINE Vector over_one_plus_exp2(Vector numerator, Vector exponent) {
  return numerator / (splat(1) + exp2(exponent));
}

HWY_INLINE Vector sigmoid(Vector x) { return over_one_plus_exp2(splat(1), x * splat(-kLog2e)); }

HWY_INLINE Vector silu(Vector x) { return over_one_plus_exp2(x, x * splat(-kLog2e)); }

HWY_INLINE Vector tanh(Vector x) {
  const Vector size = hn::Abs(x);
  const Vector decay = exp2(size * splat(-2 * kLog2e));
  const Vector small = x * polynomial(x * x, {0.999999904F, -0.333313902F, 0.132714383F, -0.0475728099F});
  return hn::IfThenElse(size < splat(0.4F), small, hn::CopySignToAbs((splat(1) - decay) / (splat(1) + decay), x));
}

HWY_INLINE Vector softplus(Vector x) {
  return at_least(x, splat(0)) + hn::Log1p(Floats(), exp2(hn::Abs(x) * splat(-kLog2e)));
}

/// The chance that a standard normal variable exceeds `size`, from 0 to `kTailEnd`, within 1e-7. Its logarithm is
/// nearly a parabola.
inline constexpr float kTailEnd = 7;
HWY_INLINE Vector normal_tail(Vector size) {
  return exp2(polynomial(size, {-1.0F, -1.15111166F, -0.459136261F, -0.0527529383F, 0.00747754935F, -0.000479467167F,
                                -3.61835775e-05F, 6.46730894e-06F}));
}

HWY_INLINE Vector erf(Vector x) {
  const Vector size = hn::Abs(x);
  const Vector tail = normal_tail(at_most(size * splat(std::numbers::sqrt2_v<float>), splat(kTailEnd)));
  const Vector small = x * polynomial(x * x, {1.12837902F, -0.376107762F, 0.112460763F, -0.0244011976F});
  return hn::IfThenElse(size < splat(0.5F), small, hn::CopySignToAbs(hn::NegMulAdd(tail, splat(2), splat(1)), x));
}

HWY_INLINE Vector gelu(Vector x) {
  const Vector size = at_most(hn::Abs(x), splat(kTailEnd));
  return hn::NegMulAdd(size, normal_tail(size), at_least(x, splat(0)));
}

// (1 + tanh(u)) / 2 is sigmoid(2u).
HWY_INLINE Vector gelu_tanh(Vector x) {
  constexpr float kSlope = -2 * kLog2e * 0.7978845608F;
  return over_one_plus_exp2(x, x * hn::MulAdd(x * x, splat(kSlope * 0.044715F), splat(kSlope)));
}

HWY_INLINE Vector hard_swish(Vector x) {
  return x * clamped(hn::MulAdd(x, splat(1.0F / 6), splat(0.5F)), splat(0), splat(1));
}

}  // namespace tercel::cpu::HWY_NAMESPACE::math
HWY_AFTER_NAMESPACE();

#endif
