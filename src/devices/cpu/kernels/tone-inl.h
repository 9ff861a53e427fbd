// Tone mapping, on vectors of pixels.

#if defined(TERCEL_CPU_TONE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TERCEL_CPU_TONE_INL_H
#undef TERCEL_CPU_TONE_INL_H
#else
#define TERCEL_CPU_TONE_INL_H
#endif

#include "devices/cpu/kernels/math-inl.h"
#include "frames/tone.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::cpu::HWY_NAMESPACE {

HWY_INLINE Vector mixed(const Color& weights, float offset, const Vector (&from)[3]) {
  const Vector last = hn::MulAdd(from[2], splat(weights[2]), splat(offset));
  return hn::MulAdd(from[0], splat(weights[0]), hn::MulAdd(from[1], splat(weights[1]), last));
}

HWY_INLINE void mix(const std::array<Color, 3>& weights, const Color& offset, const Vector (&from)[3],
                    Vector (&to)[3]) {
  TERCEL_UNROLL
  for (int c = 0; c < 3; ++c) to[c] = mixed(weights[c], offset[c], from);
}

/// One plane gets grey.
HWY_INLINE void store_planes(const Vector (&rgb)[3], int planes, float* to, int64_t stride) {
  if (planes == 1) return store(mixed(kGrey, 0, rgb), to);
  TERCEL_UNROLL
  for (int c = 0; c < 3; ++c) store(rgb[c], to + c * stride);
}

/// Zero and below are taken as a number too small to see.
HWY_INLINE Vector power(Vector x, float exponent) {
  return math::exp2(hn::Log(Floats(), hn::Max(x, splat(1e-30F))) * splat(exponent * math::kLog2e));
}

HWY_INLINE Vector to_light(ColorTransfer transfer, Vector signal) {
  using Pq = ToneMap::Pq;
  using Hlg = ToneMap::Hlg;
  using Srgb = ToneMap::Srgb;
  switch (transfer) {
    case ColorTransfer::linear: return signal;
    case ColorTransfer::pq: {
      // The root lies so near 1 that only its distance from there has enough digits, and a short series gives that.
      const Vector log = hn::Log(Floats(), hn::Max(signal, splat(1e-7F))) * splat(1 / Pq::kM2);
      const Vector rest = log * math::polynomial(log, {1.0F, 1 / 2.0F, 1 / 6.0F, 1 / 24.0F, 1 / 120.0F});
      const Vector ratio = (rest + splat(1 - Pq::kC1)) / hn::NegMulAdd(rest, splat(Pq::kC3), splat(Pq::kC2 - Pq::kC3));
      return splat(Pq::kPeak) * power(ratio, 1 / Pq::kM1);
    }
    case ColorTransfer::hlg: {
      const Vector bright = math::exp2((signal - splat(Hlg::kC)) * splat(math::kLog2e / Hlg::kA)) + splat(Hlg::kB);
      return hn::IfThenElse(signal <= splat(0.5F), signal * signal * splat(1 / 3.0F), bright * splat(1 / 12.0F));
    }
    default:
      return hn::IfThenElse(signal <= splat(Srgb::kToeEnd * Srgb::kToeSlope), signal * splat(1 / Srgb::kToeSlope),
                            power((signal + splat(Srgb::kOffset)) * splat(1 / (1 + Srgb::kOffset)), Srgb::kGamma));
  }
}

HWY_INLINE Vector to_signal(const ToneMap& tone, Vector light) {
  using Srgb = ToneMap::Srgb;
  if (tone.is_hdr()) return hn::Min(power(light, 1 / ToneMap::kVideoGamma), light * splat(ToneMap::kToeSlope));
  return hn::IfThenElse(light <= splat(Srgb::kToeEnd), light * splat(Srgb::kToeSlope),
                        hn::MulAdd(power(light, 1 / Srgb::kGamma), splat(1 + Srgb::kOffset), splat(-Srgb::kOffset)));
}

// In three loops, each short enough for the processor to overlap its turns.
inline void tone_map(const ToneMap& given, int channels, std::span<float> planes) {
  using Hlg = ToneMap::Hlg;
  const ToneMap tone = given;
  const int64_t count = std::ssize(planes) / 3;
  float* const levels = planes.data();
  for (int64_t i = 0; i < 3 * count; i += kLanes)
    store(to_light(tone.transfer, load(levels + i) * splat(1.0F / 255)), levels + i);

  for (int64_t x = 0; x < count; x += kLanes) {
    const Vector own[3]{load(levels + x), load(levels + count + x), load(levels + 2 * count + x)};
    Vector light[3];
    mix(tone.to_bt709, {}, own, light);
    Vector gain = splat(1);
    if (tone.transfer == ColorTransfer::hlg)
      gain = splat(Hlg::kPeak) * power(mixed({Hlg::kRed, Hlg::kGreen, Hlg::kBlue}, 0, own), Hlg::kGamma - 1);
    if (tone.is_hdr()) {
      const Vector knee = splat(ToneMap::kKnee), room = splat(1 - ToneMap::kKnee);
      const Vector brightest = hn::Max(gain * hn::Max(light[0], hn::Max(light[1], light[2])), knee);
      const Vector past = brightest - knee;
      gain = gain * (knee + room * past / (past + room)) / brightest;
    }
    TERCEL_UNROLL
    for (int c = 0; c < 3; ++c) store(hn::Clamp(light[c] * gain, splat(0), splat(1)), levels + c * count + x);
  }

  for (int64_t i = 0; i < 3 * count; i += kLanes) store(splat(255) * to_signal(tone, load(levels + i)), levels + i);
  for (int64_t x = 0; x < count && channels == 1; x += kLanes)
    store(mixed(kGrey, 0, {load(levels + x), load(levels + count + x), load(levels + 2 * count + x)}), levels + x);
}

}  // namespace tercel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
