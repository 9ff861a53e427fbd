#include "devices/cpu/kernels/pixels.h"

#include <limits>

#include "frames/taps.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/kernels/pixels.cpp"
#include <hwy/foreach_target.h>

#include "devices/cpu/kernels/tone-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::cpu::HWY_NAMESPACE {
namespace {

using Shorts = hn::ScalableTag<std::int16_t>;
using Ints = hn::RebindToSigned<Floats>;
static_assert(kPixelGrain % kLanes == 0);

/// As many samples as the tag has lanes, each in its own.
template <class Tag, class Sample>
HWY_INLINE hn::Vec<Tag> widened(Tag tag, const Sample* from) {
  return hn::PromoteTo(tag, hn::LoadU(hn::Rebind<Sample, Tag>(), from));
}

/// Rounds to even and clamps. Adding 2^23 leaves the whole number in the lowest bits, sooner than a conversion would.
HWY_INLINE void store_bytes(Vector levels, std::uint8_t* to) {
  const hn::Rebind<std::uint8_t, Floats> bytes;
  const Vector shifted = hn::Clamp(levels, splat(0), splat(255)) + splat(1 << 23);
  hn::StoreU(hn::TruncateTo(bytes, hn::BitCast(hn::RebindToUnsigned<Floats>(), shifted)), bytes, to);
}

// A gather instruction takes several cycles for each lane. A shuffle takes one or two for all that 16 bytes hold. A
// batch loads everything first, so that no load waits behind a store whose address is not yet known.
template <int kRows>
void pick_rows(std::span<const Shuffle> shuffles, const Picking& given) {
  const Picking job = given;
  for (size_t first = 0; first < shuffles.size(); first += Shuffle::kBatch) {
    const Shuffle* batch = &shuffles[first];
#if HWY_TARGET == HWY_SCALAR
    for (const auto& [order, from, to] : std::span(batch, Shuffle::kBatch)) {
      for (int row = 0; row < kRows; ++row) {
        for (int i = 0; i < Shuffle::kBytes; ++i) job.to[row * job.stride + to + i] = job.rows[row][from + order[i]];
      }
    }
#else
    const hn::Full128<std::uint8_t> block;
    hn::Vec<decltype(block)> picked[Shuffle::kBatch][kRows];
    std::uint8_t* places[Shuffle::kBatch];
    TERCEL_UNROLL
    for (int i = 0; i < Shuffle::kBatch; ++i) {
      const auto order = hn::LoadU(block, batch[i].order.data());
      places[i] = job.to + batch[i].to;
      TERCEL_UNROLL
      for (int row = 0; row < kRows; ++row) {
        picked[i][row] = hn::TableLookupBytes(hn::LoadU(block, job.rows[row] + batch[i].from), order);
        if (i == 0) __builtin_prefetch(job.later_rows[row] + batch[i].from);
      }
    }
    TERCEL_UNROLL
    for (int row = 0; row < kRows; ++row) {
      TERCEL_UNROLL
      for (int i = 0; i < Shuffle::kBatch; ++i) hn::StoreU(picked[i][row], block, places[i] + row * job.stride);
    }
#endif
  }
}

void pick(std::span<const Shuffle> shuffles, const Picking& job) {
  (job.count == 1 ? pick_rows<1> : job.count == 2 ? pick_rows<2> : pick_rows<3>)(shuffles, job);
}

template <SampleType kSample>
HWY_INLINE Vector levels_at(const std::uint8_t* samples, int64_t index) {
  if constexpr (kSample == SampleType::u8) return hn::ConvertTo(Floats(), widened(Ints(), samples + index));
  if constexpr (kSample == SampleType::f32) return load(reinterpret_cast<const float*>(samples) + index);
  const auto words = widened(Ints(), reinterpret_cast<const std::uint16_t*>(samples) + index);
  if constexpr (kSample == SampleType::u16) return hn::ConvertTo(Floats(), words) * splat(1.0F / 256);
  const auto bits = kSample == SampleType::high10 ? hn::ShiftRight<6>(words) : words & hn::Set(Ints(), 1023);
  return hn::ConvertTo(Floats(), bits) * splat(0.25F);
}

// 16-bit arithmetic would round one color in a hundred the wrong way, and resizing can make two levels of that.
template <int kPlanes>
void convert_to(const Conversion& job) {
  const auto [map, bytes, stride, planes, count] = job;
  Vector weights[kPlanes][3];
  Vector offsets[kPlanes];
  TERCEL_UNROLL
  for (int i = 0; i < 3 * kPlanes; ++i) {
    weights[i / 3][i % 3] = splat(map->weights[i / 3][i % 3]);
    offsets[i / 3] = splat(map->offset[i / 3]);
  }
  for (int64_t x = 0; x < count; x += kLanes) {
    const Vector a = levels_at<SampleType::u8>(bytes, x);
    const Vector b = levels_at<SampleType::u8>(bytes, stride + x);
    const Vector c = levels_at<SampleType::u8>(bytes, 2 * stride + x);
    TERCEL_UNROLL
    for (int plane = 0; plane < kPlanes; ++plane) {
      const auto& [wa, wb, wc] = weights[plane];
      store_bytes(hn::MulAdd(a, wa, hn::MulAdd(b, wb, hn::MulAdd(c, wc, offsets[plane]))), bytes + plane * stride + x);
    }
  }
}

void convert(const Conversion& job) { (job.planes == 1 ? convert_to<1> : convert_to<3>)(job); }

void convert_as_opencv(const Conversion& given) {
  const Ints ints;
  const hn::Rebind<std::uint8_t, Ints> bytes;
  const Conversion job = given;
  for (int64_t x = 0; x < job.count; x += kLanes) {
    const auto y = hn::Max(widened(ints, job.bytes + x) - hn::Set(ints, 16), hn::Zero(ints));
    const auto u = widened(ints, job.bytes + job.stride + x) - hn::Set(ints, 128);
    const auto v = widened(ints, job.bytes + 2 * job.stride + x) - hn::Set(ints, 128);
    TERCEL_UNROLL
    for (int c = 0; c < 3; ++c) {
      const auto& weights = kOpenCvWeights[c];
      const auto sum = hn::Set(ints, 1 << (kOpenCvFractionBits - 1)) + hn::Mul(y, hn::Set(ints, weights[0])) +
                       hn::Mul(u, hn::Set(ints, weights[1])) + hn::Mul(v, hn::Set(ints, weights[2]));
      hn::StoreU(hn::DemoteTo(bytes, hn::ShiftRight<kOpenCvFractionBits>(sum)), bytes, job.bytes + c * job.stride + x);
    }
  }
}

void flatten(const Color& background, std::uint8_t* bytes, int64_t stride, int64_t count) {
  const Color behind = background;
  for (int64_t x = 0; x < count; x += kLanes) {
    const Vector opacity = levels_at<SampleType::u8>(bytes, 3 * stride + x) * splat(1.0F / 255);
    TERCEL_UNROLL
    for (int c = 0; c < 3; ++c) {
      const Vector own = levels_at<SampleType::u8>(bytes, c * stride + x);
      store_bytes(hn::MulAdd(own - splat(behind[c]), opacity, splat(behind[c])), bytes + c * stride + x);
    }
  }
}

template <int kTaps>
void convert_taps_with(const Conversion& given, const float* shares, float* to) {
  const Conversion job = given;
  const ColorMap map = *job.map;
  for (int64_t x = 0; x < job.count; x += kLanes) {
    Vector yuv[kTaps][3];
    TERCEL_UNROLL
    for (int c = 0; c < 3; ++c) {
      const std::uint8_t* samples = job.bytes + c * job.stride;
      if constexpr (kTaps == 1) {
        yuv[0][c] = levels_at<SampleType::u8>(samples, x);
      } else {
        const auto pairs = widened(Ints(), reinterpret_cast<const std::uint16_t*>(samples) + x);
        yuv[0][c] = hn::ConvertTo(Floats(), pairs & hn::Set(Ints(), 255));
        yuv[1][c] = hn::ConvertTo(Floats(), hn::ShiftRight<8>(pairs));
      }
    }
    TERCEL_UNROLL
    for (int c = 0; c < 3; ++c) {
      Vector levels[kTaps];
      TERCEL_UNROLL
      for (int tap = 0; tap < kTaps; ++tap) {
        // Red takes nothing from U, nor blue from V.
        Vector sum = splat(map.offset[c]);
        if (c != 2) sum = hn::MulAdd(yuv[tap][2], splat(map.weights[c][2]), sum);
        if (c != 0) sum = hn::MulAdd(yuv[tap][1], splat(map.weights[c][1]), sum);
        levels[tap] =
            hn::Round(hn::Clamp(hn::MulAdd(yuv[tap][0], splat(map.weights[c][0]), sum), splat(0), splat(255)));
      }
      if constexpr (kTaps == 2) levels[0] = hn::MulAdd(levels[1] - levels[0], load(shares + x), levels[0]);
      store(levels[0], to + c * job.count + x);
    }
  }
}

void convert_taps(const Conversion& job, const float* shares, float* to) {
  (shares == nullptr ? convert_taps_with<1> : convert_taps_with<2>)(job, shares, to);
}

/// For each pixel from `x` on, its taps times their weights.
template <int kTaps>
HWY_INLINE hn::Vec<Ints> weighted_sums(const Weighing& job, const std::uint8_t* taps, int64_t x) {
  const Ints ints;
  const std::int16_t* weights = job.weights + 2 * x;
  const int64_t part = 2 * job.count;
  taps += kTaps * x;
#if HWY_TARGET == HWY_SCALAR
  int sum = 0;
  for (int64_t group = 0; group < job.groups; ++group, taps += kTaps * job.count) {
    for (int pair = 0; pair < kTaps / 2; ++pair, weights += 2 * part) {
      for (int i = 0; i < 2; ++i) sum += taps[pair + i * kTaps / 2] * (weights[i] * 256 + weights[part + i]);
    }
  }
  return hn::Set(ints, sum);
#else
  const Shorts shorts;
  auto high = hn::Zero(ints);
  auto low = high;
  auto high_rest = high;
  auto low_rest = high;
  const auto add_pair = [&](hn::Vec<Shorts> pair) HWY_ATTR {
    high = hn::ReorderWidenMulAccumulate(ints, pair, hn::LoadU(shorts, weights), high, high_rest);
    low = hn::ReorderWidenMulAccumulate(ints, pair, hn::LoadU(shorts, weights + part), low, low_rest);
    weights += 2 * part;
  };
  for (int64_t group = 0; group < job.groups; ++group, taps += kTaps * job.count) {
    if constexpr (kTaps == 2) {
      add_pair(widened(shorts, taps));
    } else {
      const auto four = hn::BitCast(hn::RebindToUnsigned<Shorts>(), hn::LoadU(hn::ScalableTag<std::uint8_t>(), taps));
      add_pair(hn::BitCast(shorts, four) & hn::Set(shorts, 255));
      add_pair(hn::BitCast(shorts, hn::ShiftRight<8>(four)));
    }
  }
  return hn::ShiftLeft<8>(hn::RearrangeToOddPlusEven(high, high_rest)) + hn::RearrangeToOddPlusEven(low, low_rest);
#endif
}

template <int kTaps>
void weigh_in_groups(const Weighing& given, const std::uint8_t* taps, float* to) {
  static_assert(kWeightScale == 1 << 22);
  const Ints ints;
  const Weighing job = given;
  for (int64_t x = 0; x < job.count; x += kLanes) {
    const auto sums = weighted_sums<kTaps>(job, taps, x);
    if (job.rounds) {
      const auto levels = hn::ShiftRight<22>(sums + hn::Set(ints, kWeightScale / 2));
      store(hn::ConvertTo(Floats(), hn::Clamp(levels, hn::Zero(ints), hn::Set(ints, 255))), to + x);
    } else {
      store(hn::ConvertTo(Floats(), sums) * splat(1.0F / kWeightScale), to + x);
    }
  }
}

void weigh(const Weighing& job, const std::uint8_t* taps, float* to) {
  if (job.group_taps > 1) return (job.group_taps == 2 ? weigh_in_groups<2> : weigh_in_groups<4>)(job, taps, to);
  for (int64_t x = 0, count = job.count; x < count; x += kLanes)
    store(hn::ConvertTo(Floats(), widened(Ints(), taps + x)), to + x);
}

template <SampleType kSample>
void to_levels_from(const Leveling& given, float* to) {
  const Leveling job = given;
  const auto level = [](Vector x) TERCEL_INLINE { return hn::Min(hn::IfThenElseZero(x > splat(0), x), splat(255)); };
  const auto& [weights, offset] = job.map;
  for (int64_t x = 0; x < job.count; x += kLanes) {
    const Vector first = levels_at<kSample>(job.from, x);
    if (job.components == 1) {
      store(level(hn::MulAdd(first, splat(weights[0][0]), splat(offset[0]))), to + x);
      continue;
    }
    Vector rgb[3];
    mix(weights, offset,
        {first, levels_at<kSample>(job.from, job.stride + x), levels_at<kSample>(job.from, 2 * job.stride + x)}, rgb);
    TERCEL_UNROLL
    for (int c = 0; c < 3; ++c) {
      rgb[c] = level(rgb[c]);
      if (job.components < 4) continue;
      const Vector opacity = levels_at<kSample>(job.from, 3 * job.stride + x) * splat(256.0F / 65535);
      rgb[c] = hn::MulAdd(rgb[c] - splat(job.background[c]), opacity, splat(job.background[c]));
    }
    store_planes(rgb, job.planes, to + x, job.count);
  }
}

void to_levels(const Leveling& job, float* to) {
  switch (job.sample) {
    case SampleType::low10: return to_levels_from<SampleType::low10>(job, to);
    case SampleType::high10: return to_levels_from<SampleType::high10>(job, to);
    case SampleType::u16: return to_levels_from<SampleType::u16>(job, to);
    default: return to_levels_from<SampleType::f32>(job, to);
  }
}

void weigh_runs(const float* levels, const int* firsts, std::span<const float> weights, std::span<float> to) {
  const size_t length = weights.size() / to.size();
  for (size_t x = 0; x < to.size(); ++x) {
    Vector sum = splat(0);
    for (size_t tap = 0; tap < length; tap += kLanes)
      sum = hn::MulAdd(load(levels + firsts[x] + tap), load(&weights[x * length + tap]), sum);
    to[x] = hn::GetLane(hn::SumOfLanes(Floats(), sum));
  }
}

void weigh_floats(const float* taps, std::span<const float> weights, std::span<float> to) {
  for (size_t x = 0; x < to.size(); x += kLanes) {
    Vector sum = load(taps + x) * load(&weights[x]);
    for (size_t i = x + to.size(); i < weights.size(); i += to.size())
      sum = hn::MulAdd(load(taps + i), load(&weights[i]), sum);
    store(sum, &to[x]);
  }
}

/// Adding a power of two, as many bits above the number as the type lacks, pushes those bits out.
HWY_INLINE Vector rounded_to(DType dtype, Vector x) {
  const Vector infinity = splat(std::numeric_limits<float>::infinity());
  const bool is_f16 = dtype == DType::f16;
  const Vector power = hn::Clamp(x & infinity, splat(is_f16 ? 0x1p-14F : 0x1p-126F), splat(0x1p100F));
  const Vector shifter = power * splat(is_f16 ? 0x1p13F : 0x1p16F);
  const Vector size = hn::Abs(x) + shifter - shifter;
  return hn::CopySign(is_f16 ? hn::IfThenElse(size > splat(65504), infinity, size) : size, x);
}

/// Stores `make(x, vectors)` all along a run. The last step goes back over what is written, to end with the run.
template <int kChannels, class Make>
HWY_INLINE void write_run(const PixelRun& run, const Make& make) {
  const auto [data, count, channels, channel_stride, precision] = run;
  const bool is_half = precision == DType::f16 || precision == DType::bf16;
  for (int64_t next = 0; next < count; next += kLanes) {
    const int64_t x = std::min(next, count - kLanes);
    Vector vectors[kChannels];
    make(x, vectors);
    if (HWY_UNLIKELY(is_half)) {
      TERCEL_UNROLL
      for (int c = 0; c < kChannels; ++c) vectors[c] = rounded_to(precision, vectors[c]);
    }
    if constexpr (kChannels == 3) {
      if (channel_stride == 1) {
        hn::StoreInterleaved3(vectors[0], vectors[1], vectors[2], Floats(), data + 3 * x);
        continue;
      }
    }
    TERCEL_UNROLL
    for (int c = 0; c < kChannels; ++c) store(vectors[c], data + c * channel_stride + x);
  }
}

/// Gives the quotient that a division would, several times sooner: a product with the inverse, corrected by what
/// remains. That needs a finite dividend.
class Divisor {
 public:
  HWY_INLINE explicit Divisor(float divisor = 1) : divisor_(splat(divisor)), inverse_(splat(1 / divisor)) {}

  template <bool kIsFinite>
  HWY_INLINE Vector divide(Vector dividend) const {
    if constexpr (!kIsFinite || !HWY_NATIVE_FMA) return dividend / divisor_;
    const Vector guess = dividend * inverse_;
    return hn::MulAdd(hn::NegMulAdd(guess, divisor_, dividend), inverse_, guess);
  }

 private:
  Vector divisor_;
  Vector inverse_;
};

template <int kChannels, Levels kLevels>
void blend_with(const Blending& given, const PixelRun& to) {
  constexpr bool kRounds = kLevels == Levels::whole;
  constexpr bool kClamps = kLevels != Levels::raw;
  const Blending job = given;
  const bool standardizes = job.mean != Color{0, 0, 0} || job.std != Color{1, 1, 1};
  const Divisor divisor(job.divisor);
  Divisor deviations[kChannels];
  for (int c = 0; c < kChannels; ++c) deviations[c] = Divisor(job.std[c]);
  write_run<kChannels>(to, [&](int64_t x, Vector* sums) HWY_ATTR {
    TERCEL_UNROLL
    for (int c = 0; c < kChannels; ++c) sums[c] = splat(kRounds ? 0.5F : 0);
    for (size_t tap = 0; tap < job.rows.size(); ++tap) {
      const Vector weight = splat(job.weights[tap]);
      TERCEL_UNROLL
      for (int c = 0; c < kChannels; ++c)
        sums[c] = hn::MulAdd(load(job.rows[tap] + c * job.channel_stride + x), weight, sums[c]);
    }
    TERCEL_UNROLL
    for (int c = 0; c < kChannels; ++c) {
      if constexpr (kClamps) sums[c] = hn::Clamp(sums[c], splat(0), splat(255));
      if constexpr (kRounds) sums[c] = hn::Floor(sums[c]);
      sums[c] = divisor.divide<kClamps>(sums[c]);
      if (standardizes) sums[c] = deviations[c].template divide<kClamps>(sums[c] - splat(job.mean[c]));
    }
  });
}

template <int kChannels>
void blend_channels(const Blending& job, const PixelRun& to) {
  switch (job.levels) {
    case Levels::whole: return blend_with<kChannels, Levels::whole>(job, to);
    case Levels::fine: return blend_with<kChannels, Levels::fine>(job, to);
    default: return blend_with<kChannels, Levels::raw>(job, to);
  }
}

void blend(const Blending& job, const PixelRun& to) {
  (to.channels == 1 ? blend_channels<1> : blend_channels<3>)(job, to);
}

template <int kChannels>
void fill_with(Color color, const PixelRun& to) {
  write_run<kChannels>(to, [&](int64_t /*x*/, Vector* vectors) HWY_ATTR {
    TERCEL_UNROLL
    for (int c = 0; c < kChannels; ++c) vectors[c] = splat(color[c]);
  });
}

void fill(const Color& color, const PixelRun& to) { (to.channels == 1 ? fill_with<1> : fill_with<3>)(color, to); }

void to_bytes(const float* from, int64_t count, std::uint8_t* to) {
  const auto narrow = [&](Vector x, std::uint8_t* place)
                          HWY_ATTR { store_bytes(hn::IfThenElseZero(x > splat(0), x), place); };
  int64_t x = 0;
  for (; x + kLanes <= count; x += kLanes) narrow(load(from + x), to + x);
  if (x >= count) return;
  std::uint8_t rest[kLanes];
  narrow(Part<>(count - x).load(from + x), rest);
  std::copy_n(rest, count - x, to + x);
}

// Where Highway emulates this conversion, it truncates.
int64_t to_halves(const float* from, int64_t count, Float16* to) {
  if constexpr (HWY_TARGET > HWY_AVX2 && (HWY_TARGET != HWY_NEON || !HWY_ARCH_ARM_A64)) return 0;
  const hn::Rebind<hwy::float16_t, Floats> halves;
  int64_t x = 0;
  for (; x + kLanes <= count; x += kLanes) {
    hn::StoreU(hn::DemoteTo(halves, load(from + x)), halves, reinterpret_cast<hwy::float16_t*>(to + x));
  }
  return x;
}

}  // namespace

constexpr PixelKernels kPixelKernels{pick,         convert,   convert_as_opencv, flatten,    weigh,
                                     convert_taps, to_levels, weigh_floats,      weigh_runs, tone_map,
                                     blend,        fill,      to_bytes,          to_halves};

}  // namespace tercel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercel::cpu {

const PixelKernels& pixel_kernels([[maybe_unused]] std::string_view target) {
#if HWY_TARGETS & HWY_AVX3
  if (target.starts_with(hwy::TargetName(HWY_AVX3))) return N_AVX3::kPixelKernels;
#endif
#if HWY_TARGETS & HWY_AVX2
  if (target.starts_with(hwy::TargetName(HWY_AVX2))) return N_AVX2::kPixelKernels;
#endif
  return HWY_STATIC_DISPATCH(kPixelKernels);
}

}  // namespace tercel::cpu
#endif
