// Vectors of integers, and access to bytes: a vector of them, or one for each lane of 32 bits.

#if defined(TERCEL_CPU_BYTES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TERCEL_CPU_BYTES_INL_H
#undef TERCEL_CPU_BYTES_INL_H
#else
#define TERCEL_CPU_BYTES_INL_H
#endif

#include "devices/cpu/kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::cpu::HWY_NAMESPACE {

using Ints = hn::ScalableTag<std::int32_t>;
using IntVector = hn::Vec<Ints>;
using Bytes = hn::ScalableTag<std::uint8_t>;
using ByteVector = hn::Vec<Bytes>;
inline constexpr int kByteLanes = hn::MaxLanes(Bytes());
/// A byte for each lane of a `Vector`.
using Codes = hn::Rebind<std::uint8_t, Ints>;

HWY_INLINE IntVector load(const std::int32_t* from) { return hn::LoadU(Ints(), from); }
HWY_INLINE void store(IntVector vector, std::int32_t* to) { hn::StoreU(vector, Ints(), to); }

/// Copies fewer than twice `kSize` bytes, in two moves that may overlap.
template <int kSize>
HWY_INLINE void copy_few(const std::uint8_t* from, std::uint8_t* to, int64_t count) {
  if constexpr (kSize > 0) {
    if (count < kSize) return copy_few<kSize / 2>(from, to, count);
    std::memcpy(to, from, kSize);
    if (count > kSize) std::memcpy(to + count - kSize, from + count - kSize, kSize);
  }
}

/// Loads and stores the first `count` bytes of a vector, or all if there are fewer. The others load as zero.
template <class Tag = Bytes>
class BytePart {
 public:
  HWY_INLINE explicit BytePart(int64_t count) : count_(std::min(count, kAll)) {}

  HWY_INLINE hn::Vec<Tag> load(const std::uint8_t* from) const {
#if HWY_TARGET <= HWY_AVX3
    return hn::MaskedLoad(mask_, Tag(), from);
#else
    if (HWY_LIKELY(count_ == kAll)) return hn::LoadU(Tag(), from);
    std::uint8_t lanes[kAll] = {};
    copy_few<kAll / 2>(from, lanes, count_);
    return hn::LoadU(Tag(), lanes);
#endif
  }

  HWY_INLINE void store(hn::Vec<Tag> vector, std::uint8_t* to) const {
#if HWY_TARGET <= HWY_AVX3
    hn::BlendedStore(vector, mask_, Tag(), to);
#else
    if (HWY_LIKELY(count_ == kAll)) return hn::StoreU(vector, Tag(), to);
    std::uint8_t lanes[kAll];
    hn::StoreU(vector, Tag(), lanes);
    copy_few<kAll / 2>(lanes, to, count_);
#endif
  }

 private:
  static constexpr int64_t kAll = hn::MaxLanes(Tag());

  int64_t count_;
#if HWY_TARGET <= HWY_AVX3
  hn::Mask<Tag> mask_ = hn::FirstN(Tag(), count_);
#endif
};

// A vector's worth of elements of any type, or a part of one, as floats.

HWY_INLINE Vector to_floats(hn::Vec<Codes> codes) { return hn::ConvertTo(Floats(), hn::PromoteTo(Ints(), codes)); }

HWY_INLINE Vector load_floats(const auto& access, const float* from) { return access.load(from); }
HWY_INLINE Vector load_floats(const auto& access, const std::int32_t* from) {
  return hn::ConvertTo(Floats(), hn::BitCast(Ints(), access.load(reinterpret_cast<const float*>(from))));
}
HWY_INLINE Vector load_floats(Whole /*all*/, const std::uint8_t* from) { return to_floats(hn::LoadU(Codes(), from)); }
HWY_INLINE Vector load_floats(const Part<>& part, const std::uint8_t* from) {
  return to_floats(BytePart<Codes>(part.count()).load(from));
}

HWY_INLINE void store_codes(Whole /*all*/, hn::Vec<Codes> codes, std::uint8_t* to) { hn::StoreU(codes, Codes(), to); }
HWY_INLINE void store_codes(const Part<>& part, hn::Vec<Codes> codes, std::uint8_t* to) {
  BytePart<Codes>(part.count()).store(codes, to);
}

/// Ties go to even. It must be within the range of i32, for which Highway's conversion would check.
HWY_INLINE IntVector nearest(Vector x) {
#if HWY_TARGET <= HWY_AVX3
  return IntVector{_mm512_cvtps_epi32(x.raw)};
#elif HWY_TARGET == HWY_AVX2
  return IntVector{_mm256_cvtps_epi32(x.raw)};
#else
  return hn::ConvertTo(Ints(), hn::Round(x));
#endif
}

HWY_INLINE hn::Vec<Codes> saturated(IntVector x) {
#if HWY_TARGET <= HWY_AVX3
  return hn::Vec<Codes>{_mm512_cvtusepi32_epi8(hn::Max(x, hn::Zero(Ints())).raw)};
#else
  return hn::DemoteTo(Codes(), x);
#endif
}

/// Stores four vectors as codes, `kVectors` in each row, or three in one. They share their shuffles.
template <int kVectors>
HWY_INLINE void store_saturated(const IntVector (&x)[4], std::uint8_t* to, int64_t stride) {
#if HWY_TARGET <= HWY_AVX2
#if HWY_TARGET <= HWY_AVX3
  const __m512i mixed =
      _mm512_packus_epi16(_mm512_packs_epi32(x[0].raw, x[1].raw), _mm512_packs_epi32(x[2].raw, x[3].raw));
  const __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
  const ByteVector all{_mm512_permutexvar_epi32(order, mixed)};
#else
  const __m256i mixed =
      _mm256_packus_epi16(_mm256_packs_epi32(x[0].raw, x[1].raw), _mm256_packs_epi32(x[2].raw, x[3].raw));
  const ByteVector all{_mm256_permutevar8x32_epi32(mixed, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7))};
#endif
  if (kVectors == 4 || (kVectors < 3 && stride == kVectors * kLanes)) return hn::StoreU(all, Bytes(), to);
  const hn::Half<Bytes> half;
  const hn::Vec<decltype(half)> halves[] = {hn::LowerHalf(half, all), hn::UpperHalf(half, all)};
  if constexpr (kVectors == 1) {
    TERCEL_UNROLL
    for (int i = 0; i < 2; ++i) {
      hn::StoreU(hn::LowerHalf(Codes(), halves[i]), Codes(), to + 2 * i * stride);
      hn::StoreU(hn::UpperHalf(Codes(), halves[i]), Codes(), to + (2 * i + 1) * stride);
    }
  } else {
    hn::StoreU(halves[0], half, to);
    kVectors == 2 ? hn::StoreU(halves[1], half, to + stride)
                  : hn::StoreU(hn::LowerHalf(Codes(), halves[1]), Codes(), to + 2 * kLanes);
  }
#else
  for (int i = 0; i < 4 / kVectors * kVectors; ++i)
    hn::StoreU(saturated(x[i]), Codes(), to + i / kVectors * stride + i % kVectors * kLanes);
#endif
}

/// `low` for a NaN. On x86 the second operand wins if there is one, and elsewhere the number does.
HWY_INLINE Vector within(Vector x, Vector low, Vector high) { return hn::Min(hn::Max(x, low), high); }

}  // namespace tercel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
