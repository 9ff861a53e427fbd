// The vector types that kernels share, and access to a part of a vector.

#if defined(TERCEL_CPU_VECTORS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TERCEL_CPU_VECTORS_INL_H
#undef TERCEL_CPU_VECTORS_INL_H
#else
#define TERCEL_CPU_VECTORS_INL_H
#endif

#include <cstring>

#include "devices/cpu/kernels/entries-inl.h"

// Arrays of vectors stay in registers only if every loop over them is unrolled.
#define TERCEL_UNROLL _Pragma("GCC unroll 32")
// For a lambda that works on such arrays.
#define TERCEL_INLINE HWY_ATTR __attribute__((always_inline))

HWY_BEFORE_NAMESPACE();
namespace tercel::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
inline constexpr int kLanes = hn::MaxLanes(Floats());

HWY_INLINE Vector splat(float number) { return hn::Set(Floats(), number); }
HWY_INLINE Vector load(const float* from) { return hn::LoadU(Floats(), from); }
HWY_INLINE void store(Vector vector, float* to) { hn::StoreU(vector, Floats(), to); }

/// One element in every lane. On AMD's cores, only the integer instruction does that without taking an arithmetic unit.
HWY_INLINE Vector load_repeated(const float* element) {
  std::int32_t bits = 0;
  std::memcpy(&bits, element, sizeof(bits));
  return hn::BitCast(Floats(), hn::Set(hn::RebindToSigned<Floats>(), bits));
}

/// Loads and stores whole vectors.
struct Whole {
  HWY_INLINE Vector load(const float* from) const { return hn::LoadU(Floats(), from); }
  HWY_INLINE void store(Vector vector, float* to) const { hn::StoreU(vector, Floats(), to); }
};

/// Loads and stores the first `count` lanes, or all if there are fewer. The others load as zero.
template <class Tag = Floats>
class Part {
 public:
  HWY_INLINE explicit Part(int64_t count) : count_(std::min(count, kAll)), mask_(hn::FirstN(Tag(), count_)) {}

  HWY_INLINE int64_t count() const { return count_; }
  HWY_INLINE hn::Mask<Tag> mask() const { return mask_; }

  HWY_INLINE hn::Vec<Tag> load(const float* from) const {
#if HWY_TARGET <= HWY_AVX2
    return hn::MaskedLoad(mask_, Tag(), from);
#else
    if (count_ == kAll) return hn::LoadU(Tag(), from);
    float lanes[kAll] = {};
    std::memcpy(lanes, from, count_ * sizeof(float));
    return hn::LoadU(Tag(), lanes);
#endif
  }

  HWY_INLINE void store(hn::Vec<Tag> vector, float* to) const {
#if HWY_TARGET > HWY_AVX3
    // Only AVX-512 has masked stores that cost no more than whole ones.
    if (HWY_LIKELY(count_ == kAll)) return hn::StoreU(vector, Tag(), to);
#endif
#if HWY_TARGET <= HWY_AVX2
    hn::BlendedStore(vector, mask_, Tag(), to);
#else
    float lanes[kAll];
    hn::StoreU(vector, Tag(), lanes);
    std::memcpy(to, lanes, count_ * sizeof(float));
#endif
  }

 private:
  static constexpr int64_t kAll = hn::MaxLanes(Tag());

  int64_t count_;
  hn::Mask<Tag> mask_;
};

// These keep a NaN in `x`: x86 gives the second operand when there is one, and Highway's NEON gives the number.
template <class V>
HWY_INLINE V at_least(V x, V low) {
  return HWY_TARGET <= HWY_AVX2 ? hn::Max(low, x) : hn::IfThenElse(x < low, low, x);
}
template <class V>
HWY_INLINE V at_most(V x, V high) {
  return HWY_TARGET <= HWY_AVX2 ? hn::Min(high, x) : hn::IfThenElse(x > high, high, x);
}
HWY_INLINE Vector clamped(Vector x, Vector low, Vector high) { return at_most(at_least(x, low), high); }

// These keep a NaN in either operand.
HWY_INLINE Vector min_or_nan(Vector a, Vector b) { return hn::IfThenElse(hn::IsNaN(b), b, at_most(a, b)); }
HWY_INLINE Vector max_or_nan(Vector a, Vector b) { return hn::IfThenElse(hn::IsNaN(b), b, at_least(a, b)); }

}  // namespace tercel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
