// Making and changing 8-bit codes.

#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/kernels/codes.cpp"
#include <hwy/foreach_target.h>

#include "devices/cpu/kernels/bytes-inl.h"
#include "devices/cpu/kernels/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::cpu::HWY_NAMESPACE {
namespace {

using Extra = Requantizing::Extra;

/// Some vectors of channels, with their numbers in registers, for some pixels.
template <class First, Extra kExtra, int kVectors, class Access>
HWY_INLINE void requantize_columns(const Requantizing& job, const Access& access, Range pixels, int64_t channel) {
  constexpr bool kMultiplies = kExtra == Extra::times_floats;
  constexpr bool kIsWhole = std::is_same_v<Access, Whole>;
  constexpr int kPixels = kIsWhole ? 4 / kVectors : 1;
  constexpr int kCount = kPixels * kVectors;
  Vector scale[kVectors];
  Vector offset[kVectors];
  Vector other[kVectors];
  Vector inner[kVectors];
  TERCEL_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    scale[v] = load(job.scale + channel + v * kLanes);
    offset[v] = load(job.offset + channel + v * kLanes);
    other[v] = load(job.other + channel + v * kLanes);
    inner[v] = load(job.inner + channel + v * kLanes);
  }

  const auto* a = job.a.at<const First>(0, pixels.begin, channel);
  const auto* b = job.b.at<std::conditional_t<kMultiplies, float, std::uint8_t>>(0, pixels.begin, channel);
  auto* to = job.result.at<std::uint8_t>(0, pixels.begin, channel);
  for (int64_t left = pixels.size(); left >= kPixels; left -= kPixels) {
    Vector x[kCount];
    TERCEL_UNROLL
    for (int i = 0; i < kCount; ++i) {
      const int v = i % kVectors;
      const Vector first = load_floats(access, a + i / kVectors * job.a.pixel_stride + v * kLanes);
      const auto second = [&]() TERCEL_INLINE {
        return load_floats(access, b + i / kVectors * job.b.pixel_stride + v * kLanes);
      };
      x[i] = kMultiplies || Requantizing::is_activation(kExtra) ? hn::MulAdd(first, other[v], inner[v]) : first;
      if constexpr (kExtra == Extra::silu) x[i] = math::silu(x[i]);
      if constexpr (kExtra == Extra::gelu) x[i] = math::gelu(x[i]);
      if constexpr (kExtra == Extra::hard_swish) x[i] = math::hard_swish(x[i]);
      x[i] = hn::MulAdd(x[i], kMultiplies ? second() : scale[v], offset[v]);
      if constexpr (kExtra == Extra::plus_codes) x[i] = hn::MulAdd(second(), other[v], x[i]);
    }
    const auto row = [&](const float* numbers, int i)
                         TERCEL_INLINE { return load(numbers + channel + i % kVectors * kLanes); };
    if (job.low != nullptr) {
      TERCEL_UNROLL
      for (int i = 0; i < kCount; ++i) x[i] = within(x[i], row(job.low, i), row(job.high, i));
    }
    IntVector numbers[4];
    TERCEL_UNROLL
    for (int i = 0; i < kCount; ++i) numbers[i] = nearest(x[i]);
    if (job.rest != nullptr) {
      TERCEL_UNROLL
      for (int i = 0; i < kCount; ++i) numbers[i] = numbers[i] + hn::BitCast(Ints(), row(job.rest, i));
    }
    if constexpr (kIsWhole) {
      if (kCount == 3) numbers[3] = numbers[2];
      store_saturated<kVectors>(numbers, to, job.result.pixel_stride);
    } else {
      store_codes(access, saturated(numbers[0]), to);
    }
    a += kPixels * job.a.pixel_stride;
    b += kPixels * job.b.pixel_stride;
    to += kPixels * job.result.pixel_stride;
  }
}

template <class First, Extra kExtra>
void requantize_with(const Requantizing& given) {
  const Requantizing job = given;
  if constexpr (kLanes == 1) {
    for (int64_t channel = 0; channel < job.channels; ++channel)
      requantize_columns<First, kExtra, 1>(job, Part(1), {0, job.pixels}, channel);
    return;
  }
  // The cache lines of this many pixels stay at hand until all their channels are done.
  const int64_t step = job.channels > 4 * kLanes ? 32 : job.pixels;
  for (int64_t first = 0; first < job.pixels; first += step) {
    const Range pixels = Range{0, job.pixels}.from(first, step);
    int64_t channel = 0;
    for (; channel + 4 * kLanes <= job.channels; channel += 4 * kLanes)
      requantize_columns<First, kExtra, 4>(job, Whole(), pixels, channel);
    const int64_t vectors = (job.channels - channel) / kLanes;
    if (vectors == 3) requantize_columns<First, kExtra, 3>(job, Whole(), pixels, channel);
    if (vectors == 2) requantize_columns<First, kExtra, 2>(job, Whole(), pixels, channel);
    if (vectors == 1) requantize_columns<First, kExtra, 1>(job, Whole(), pixels, channel);
    // What is left is the pixels that did not make up four vectors, and the last part of a vector.
    const int64_t odd_pixels = vectors == 1 ? pixels.size() % 4 : vectors == 2 ? pixels.size() % 2 : 0;
    for (int64_t v = 0; channel < job.channels; channel += kLanes, ++v) {
      const Range rest = v < vectors ? Range{pixels.end - odd_pixels, pixels.end} : pixels;
      if (!rest.empty()) requantize_columns<First, kExtra, 1>(job, Part(job.channels - channel), rest, channel);
    }
  }
}

auto requantizer_for(const Requantizing& job) -> void (*)(const Requantizing&) {
  using std::int32_t, std::uint8_t;
  if (job.extra == Extra::times_floats) return requantize_with<uint8_t, Extra::times_floats>;
  if (job.extra == Extra::silu) return requantize_with<int32_t, Extra::silu>;
  if (job.extra == Extra::gelu) return requantize_with<int32_t, Extra::gelu>;
  if (job.extra == Extra::hard_swish) return requantize_with<int32_t, Extra::hard_swish>;
  const auto of = [&]<class First>(First) {
    return job.extra == Extra::none ? requantize_with<First, Extra::none> : requantize_with<First, Extra::plus_codes>;
  };
  return job.first == DType::i32 ? of(int32_t{}) : job.first == DType::u8 ? of(uint8_t{}) : of(float{});
}

void requantize(const Requantizing& job) {
  const auto run = requantizer_for(job);
  const auto is_dense = [&](const Image& image) { return image.pixel_stride == job.channels || job.pixels == 1; };
  if (job.period == 0 || !is_dense(job.a) || !is_dense(job.b) || !is_dense(job.result)) return run(job);

  // One long run can be cut into pixels that fill their vectors.
  Requantizing flat = job;
  flat.pixels = job.pixels * job.channels / job.period;
  flat.channels = flat.a.pixel_stride = flat.b.pixel_stride = flat.result.pixel_stride = job.period;
  run(flat);
  for (Image* image : {&flat.a, &flat.b, &flat.result}) *image = image->from(0, flat.pixels, 0);
  flat.pixels = 1;
  flat.channels = job.pixels * job.channels % job.period;
  if (flat.channels > 0) run(flat);
}

/// A table of 256 bytes, in the form that the target looks things up in.
class Table {
 public:
#if HWY_TARGET <= HWY_AVX3
  HWY_INLINE explicit Table(const std::uint8_t* entries) {
    TERCEL_UNROLL
    for (int i = 0; i < 4; ++i) parts_[i] = _mm512_loadu_si512(entries + 64 * i);
  }

  // Not every processor permutes bytes, so this finds the pair of entries that each is in.
  HWY_INLINE ByteVector operator[](ByteVector codes) const {
    const auto pairs = [&](__m512i places) TERCEL_INLINE {
      return _mm512_mask_blend_epi16(_mm512_test_epi16_mask(places, _mm512_set1_epi16(64)),
                                     _mm512_permutex2var_epi16(parts_[0], places, parts_[1]),
                                     _mm512_permutex2var_epi16(parts_[2], places, parts_[3]));
    };
    const __m512i even = pairs(_mm512_srli_epi16(codes.raw, 1));
    const __m512i odd = pairs(_mm512_srli_epi16(codes.raw, 9));
    constexpr __mmask64 kOdd = 0xAAAA'AAAA'AAAA'AAAA;
    return ByteVector{_mm512_mask_blend_epi8(_mm512_test_epi8_mask(codes.raw, _mm512_set1_epi8(1)),
                                             _mm512_mask_blend_epi8(kOdd, even, _mm512_slli_epi16(odd, 8)),
                                             _mm512_mask_blend_epi8(kOdd, _mm512_srli_epi16(even, 8), odd))};
  }

 private:
  __m512i parts_[4];
#elif HWY_TARGET == HWY_AVX2
  // A shuffle gives 0 for a negative index. So each row of 16 holds its difference from the one before, and the
  // differences up to a code's own row add up to its entry.
  HWY_INLINE explicit Table(const std::uint8_t* entries) {
    for (int i = 0; i < 16; ++i) {
      rows_[i] = hn::LoadDup128(Bytes(), entries + 16 * i);
      if (i % 8 > 0) rows_[i] = rows_[i] ^ hn::LoadDup128(Bytes(), entries + 16 * (i - 1));
    }
  }

  HWY_INLINE ByteVector operator[](ByteVector codes) const {
    ByteVector places = codes & hn::Set(Bytes(), 127);
    ByteVector low = hn::Zero(Bytes());
    ByteVector high = low;
    TERCEL_UNROLL
    for (int i = 0; i < 8; ++i, places = places - hn::Set(Bytes(), 16)) {
      low = low ^ hn::TableLookupBytesOr0(rows_[i], places);
      high = high ^ hn::TableLookupBytesOr0(rows_[8 + i], places);
    }
    return ByteVector{_mm256_blendv_epi8(low.raw, high.raw, codes.raw)};
  }

 private:
  ByteVector rows_[16];
#else
  HWY_INLINE explicit Table(const std::uint8_t* entries) : entries_(entries) {}

  HWY_INLINE ByteVector operator[](ByteVector codes) const {
#if HWY_ARCH_ARM_A64 && (HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128)
    uint8x16_t found = vdupq_n_u8(0);
    TERCEL_UNROLL
    for (int first = 0; first < 256; first += 64)
      found = vqtbx4q_u8(found, vld1q_u8_x4(entries_ + first), vsubq_u8(codes.raw, vdupq_n_u8(first)));
    return ByteVector(found);
#else
    std::uint8_t lanes[kByteLanes];
    hn::StoreU(codes, Bytes(), lanes);
    for (std::uint8_t& lane : lanes) lane = entries_[lane];
    return hn::LoadU(Bytes(), lanes);
#endif
  }

 private:
  const std::uint8_t* entries_;
#endif
};

void look_up(const Mapping& given) {
  Mapping job = given;
  if (job.sources[0].pixel_stride == job.channels && job.result_stride == job.channels)
    job.channels *= std::exchange(job.pixels, 1);
  const Table table(static_cast<const std::uint8_t*>(job.sources[1].data));
  const auto* from = static_cast<const std::uint8_t*>(job.sources[0].data);
  auto* to = static_cast<std::uint8_t*>(job.result);
  const int64_t whole = job.channels / kByteLanes * kByteLanes;
  const BytePart rest(job.channels - whole);
  for (; job.pixels > 0; --job.pixels, from += job.sources[0].pixel_stride, to += job.result_stride) {
    for (int64_t channel = 0; channel < whole; channel += kByteLanes)
      hn::StoreU(table[hn::LoadU(Bytes(), from + channel)], Bytes(), to + channel);
    if (whole < job.channels) rest.store(table[rest.load(from + whole)], to + whole);
  }
}

void sum_pixels(const Image& codes, const Extent& extent, float* totals) {
#if HWY_TARGET == HWY_SCALAR
  for (int64_t channel = 0; channel < extent.channels; ++channel) {
    std::uint32_t total = 0;
    for (int64_t x = 0; x < extent.columns; ++x) total += *codes.at<std::uint8_t>(0, x, channel);
    totals[channel] = static_cast<float>(total);
  }
#else
  // Each lane has four channels, of which two at a time have room for 256 codes each.
  constexpr int64_t kRun = 256;
  const hn::ScalableTag<std::uint32_t> words;
  const auto low_bytes = hn::Set(words, 0x00FF'00FF);
  const auto low_half = hn::Set(words, 0xFFFF);
  for (int64_t channel = 0; channel < extent.channels; channel += 4 * kLanes) {
    const BytePart part(extent.channels - channel);
    hn::Vec<decltype(words)> sums[] = {hn::Zero(words), hn::Zero(words), hn::Zero(words), hn::Zero(words)};
    for (int64_t first = 0; first < extent.columns; first += kRun) {
      auto even = hn::Zero(words);
      auto odd = even;
      for (int64_t x = first; x < std::min(first + kRun, extent.columns); ++x) {
        const auto four = hn::BitCast(words, part.load(codes.at<std::uint8_t>(0, x, channel)));
        even = even + (four & low_bytes);
        odd = odd + (hn::ShiftRight<8>(four) & low_bytes);
      }
      sums[0] = sums[0] + (even & low_half);
      sums[1] = sums[1] + (odd & low_half);
      sums[2] = sums[2] + hn::ShiftRight<16>(even);
      sums[3] = sums[3] + hn::ShiftRight<16>(odd);
    }
    std::uint32_t all[4 * kLanes];
    hn::StoreInterleaved4(sums[0], sums[1], sums[2], sums[3], words, all);
    std::copy_n(all, std::min<int64_t>(4 * kLanes, extent.channels - channel), totals + channel);
  }
#endif
}

void center(const Image& from, const Image& to, const Extent& extent, int flip, int zero) {
  const hn::ScalableTag<std::int16_t> halves;
  const hn::Rebind<std::uint8_t, decltype(halves)> bytes;
  constexpr int64_t kStep = hn::MaxLanes(halves);
  const auto flips = hn::Set(bytes, static_cast<std::uint8_t>(flip));
  const auto zeros = hn::Set(halves, static_cast<std::int16_t>(zero));
  const bool is_dense = from.pixel_stride == extent.channels && to.pixel_stride == extent.channels;
  const int64_t length = is_dense ? extent.columns * extent.channels : extent.channels;
  for (int64_t y = 0; y < extent.rows; ++y) {
    for (int64_t x = 0; x < (is_dense ? 1 : extent.columns); ++x) {
      const auto* source = from.at<const std::uint8_t>(y, x, 0);
      auto* target = to.at<std::int16_t>(y, x, 0);
      if (length < kStep) {
        for (int64_t i = 0; i < length; ++i) target[i] = static_cast<std::int16_t>((source[i] ^ flip) - zero);
        continue;
      }
      // The last vector overlaps the one before it.
      for (int64_t next = 0; next < length; next += kStep) {
        const int64_t i = std::min(next, length - kStep);
        hn::StoreU(hn::PromoteTo(halves, hn::LoadU(bytes, source + i) ^ flips) - zeros, halves, target + i);
      }
    }
  }
}

}  // namespace

void add_codes(Kernels& kernels) {
  kernels.integers.requantize = requantize;
  kernels.integers.sum_pixels = sum_pixels;
  kernels.integers.center = center;
  kernels.look_up = look_up;
}

}  // namespace tercel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
