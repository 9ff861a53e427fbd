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

HWY_INLINE void map_in_place(std::span<float> values, const auto& function) {
  for (size_t i = 0; i < values.size(); i += kLanes) store(function(load(&values[i])), &values[i]);
}

/// Zero and below are taken as a number too small to see.
HWY_INLINE Vector log2_of_light(Vector x) { return math::quick_log2(hn::Max(x, splat(1e-30F))); }

// Each of the loops here is short enough for the processor to overlap its turns.

/// Each value x becomes `finish(x, base(x) to the exponent)`.
HWY_INLINE void map_powers(std::span<float> values, const auto& base, float exponent, const auto& finish) {
  constexpr size_t kBlock = 256;
  float logs[kBlock];
  for (size_t first = 0; first < values.size(); first += kBlock) {
    float* block = &values[first];
    const size_t count = std::min(kBlock, values.size() - first);
    for (size_t i = 0; i < count; i += kLanes) store(log2_of_light(base(load(block + i))) * splat(exponent), logs + i);
    for (size_t i = 0; i < count; i += kLanes) store(finish(load(block + i), math::exp2(load(logs + i))), block + i);
  }
}

inline void pq_to_light(std::span<float> levels) {
  using Pq = ToneMap::Pq;
  map_in_place(levels, [](Vector level) TERCEL_INLINE {
    return math::quick_log2(hn::Max(level * splat(1.0F / 255), splat(1e-7F))) * splat(1 / (Pq::kM2 * math::kLog2e));
  });
  // The root lies so near 1 that only its distance from there has enough digits, and a short series gives that.
  map_in_place(levels, [](Vector log) TERCEL_INLINE {
    const Vector rest = log * math::polynomial(log, {1.0F, 1 / 2.0F, 1 / 6.0F, 1 / 24.0F, 1 / 120.0F});
    return (rest + splat(1 - Pq::kC1)) / hn::NegMulAdd(rest, splat(Pq::kC3), splat(Pq::kC2 - Pq::kC3));
  });
  map_powers(
      levels, [](Vector ratio) TERCEL_INLINE { return ratio; }, 1 / Pq::kM1,
      [](Vector /*ratio*/, Vector power) TERCEL_INLINE { return power * splat(Pq::kPeak); });
}

inline void to_light(ColorTransfer transfer, std::span<float> levels) {
  using Hlg = ToneMap::Hlg;
  using Srgb = ToneMap::Srgb;
  switch (transfer) {
    case ColorTransfer::linear:
      return map_in_place(levels, [](Vector level) TERCEL_INLINE { return level * splat(1.0F / 255); });
    case ColorTransfer::pq: return pq_to_light(levels);
    case ColorTransfer::hlg:
      return map_in_place(levels, [](Vector level) TERCEL_INLINE {
        const Vector signal = level * splat(1.0F / 255);
        const Vector bright = math::exp2((signal - splat(Hlg::kC)) * splat(math::kLog2e / Hlg::kA)) + splat(Hlg::kB);
        return hn::IfThenElse(signal <= splat(0.5F), signal * signal * splat(1 / 3.0F), bright * splat(1 / 12.0F));
      });
    default:
      map_powers(
          levels,
          [](Vector level)
              TERCEL_INLINE { return (level + splat(255 * Srgb::kOffset)) * splat(1 / (255 + 255 * Srgb::kOffset)); },
          Srgb::kGamma,
          [](Vector level, Vector power) TERCEL_INLINE {
            const Vector toe = level * splat(1 / (255 * Srgb::kToeSlope));
            return hn::IfThenElse(toe <= splat(Srgb::kToeEnd), toe, power);
          });
  }
}

inline void to_bt709(const ToneMap& given, float* planes, int64_t count) {
  using Hlg = ToneMap::Hlg;
  const ToneMap tone = given;
  for (int64_t x = 0; x < count; x += kLanes) {
    const Vector own[3]{load(planes + x), load(planes + count + x), load(planes + 2 * count + x)};
    Vector light[3];
    mix(tone.to_bt709, {}, own, light);
    Vector gain = splat(1);
    if (tone.transfer == ColorTransfer::hlg) {
      const Vector luminance = mixed({Hlg::kRed, Hlg::kGreen, Hlg::kBlue}, 0, own);
      gain = splat(Hlg::kPeak) * math::exp2(log2_of_light(luminance) * splat(Hlg::kGamma - 1));
    }
    TERCEL_UNROLL
    for (int c = 0; c < 3; ++c) store(hn::Max(light[c] * gain, splat(0)), planes + c * count + x);
  }
}

inline void dim_highlights(float* planes, int64_t count) {
  const Vector knee = splat(ToneMap::kKnee), room = splat(1 - ToneMap::kKnee);
  for (int64_t x = 0; x < count; x += kLanes) {
    const Vector light[3]{load(planes + x), load(planes + count + x), load(planes + 2 * count + x)};
    const Vector brightest = hn::Max(hn::Max(light[0], light[1]), hn::Max(light[2], knee));
    const Vector past = brightest - knee;
    const Vector dimming = hn::MulAdd(knee, past + room, room * past) / ((past + room) * brightest);
    TERCEL_UNROLL
    for (int c = 0; c < 3; ++c) store(light[c] * dimming, planes + c * count + x);
  }
}

inline void from_light(bool is_hdr, std::span<float> values) {
  using Srgb = ToneMap::Srgb;
  const auto clipped = [](Vector light) TERCEL_INLINE { return hn::Min(light, splat(1)); };
  if (is_hdr) {
    return map_powers(values, clipped, 1 / ToneMap::kVideoGamma, [](Vector light, Vector power) TERCEL_INLINE {
      return splat(255) * hn::Min(power, light * splat(ToneMap::kToeSlope));
    });
  }
  map_powers(values, clipped, 1 / Srgb::kGamma, [](Vector light, Vector power) TERCEL_INLINE {
    return hn::IfThenElse(light <= splat(Srgb::kToeEnd), light * splat(255 * Srgb::kToeSlope),
                          hn::MulAdd(power, splat(255 + 255 * Srgb::kOffset), splat(-255 * Srgb::kOffset)));
  });
}

inline void tone_map(const ToneMap& tone, int channels, std::span<float> planes) {
  const int64_t count = std::ssize(planes) / 3;
  float* const levels = planes.data();
  to_light(tone.transfer, planes);
  to_bt709(tone, levels, count);
  if (tone.is_hdr()) dim_highlights(levels, count);
  from_light(tone.is_hdr(), planes);
  for (int64_t x = 0; x < count && channels == 1; x += kLanes)
    store(mixed(kGrey, 0, {load(levels + x), load(levels + count + x), load(levels + 2 * count + x)}), levels + x);
}

}  // namespace tercel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
