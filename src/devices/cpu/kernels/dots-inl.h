// Products of words, once for each instruction set. Highway has none of the newer ones, and assembly lets a target's
// code use them without being compiled again.
//
// There is a way for bytes and one for 16-bit integers (half words), with and without the instructions for dot
// products. Each has `add(sum, left(x), right(w))`. `PlainDot` spells out what they all compute.

#if defined(TERCEL_CPU_DOTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TERCEL_CPU_DOTS_INL_H
#undef TERCEL_CPU_DOTS_INL_H
#else
#define TERCEL_CPU_DOTS_INL_H
#endif

#include "devices/cpu/kernels/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::cpu::HWY_NAMESPACE {

template <class T>
struct Dot {
  using Element = T;
  static constexpr int kDepth = 4 / sizeof(T);
  static constexpr int kLeftOffset = 0;
  /// How many words of each side `add` takes at a time.
  static constexpr int kWords = 1;
  static constexpr double kCost = 1;
  /// How many registers `add` takes for itself.
  static constexpr int kSpare = 0;

  static HWY_INLINE IntVector left(IntVector x) { return x; }
  static HWY_INLINE IntVector right(IntVector w) { return w; }
};

template <class T>
struct PlainDot : Dot<T> {
  static constexpr double kCost = 3 * Dot<T>::kDepth;
  static constexpr int kSpare = 3;

  static HWY_INLINE IntVector add(IntVector sum, IntVector x, IntVector w) {
    constexpr int kBits = 8 * sizeof(T);
    const hn::RebindToUnsigned<Ints> wrapping;
    const auto field = [&](IntVector word, int index) TERCEL_INLINE {
      return hn::ShiftRight<32 - kBits>(
          hn::BitCast(Ints(), hn::ShiftLeftSame(hn::BitCast(wrapping, word), kBits * index)));
    };
    TERCEL_UNROLL
    for (int index = 0; index < Dot<T>::kDepth; ++index) {
      const IntVector element = std::is_signed_v<T> ? field(x, index) : field(x, index) & hn::Set(Ints(), 255);
      sum = hn::BitCast(Ints(), hn::BitCast(wrapping, sum) + hn::BitCast(wrapping, element * field(w, index)));
    }
    return sum;
  }
};

#if HWY_TARGET <= HWY_AVX2

#if HWY_TARGET == HWY_AVX2
#define TERCEL_VNNI(name) asm("%{vex%} " name " %2, %1, %0" : "+x"(sum.raw) : "x"(x.raw), "x"(w.raw))
#else
#define TERCEL_VNNI(name) asm(name " %2, %1, %0" : "+v"(sum.raw) : "v"(x.raw), "v"(w.raw))
#endif

struct BytesWithDots : Dot<std::uint8_t> {
  static HWY_INLINE IntVector add(IntVector sum, IntVector x, IntVector w) {
    TERCEL_VNNI("vpdpbusd");
    return sum;
  }
};

struct HalvesWithDots : Dot<std::int16_t> {
  static HWY_INLINE IntVector add(IntVector sum, IntVector x, IntVector w) {
    TERCEL_VNNI("vpdpwssd");
    return sum;
  }
};

#undef TERCEL_VNNI

/// The one instruction for bytes, `pmaddubsw`, saturates.
using BytesWithoutDots = void;

/// It cannot, though, with the weights of bounded_weights.h. Nor can the sum of two of its results.
struct BoundedBytes : Dot<std::uint8_t> {
  static constexpr int kWords = 2;
  static constexpr double kCost = 1.65;
  static constexpr int kSpare = 2;

  static HWY_INLINE IntVector add(IntVector sum, IntVector x, IntVector w, IntVector next_x, IntVector next_w) {
    struct alignas(64) Ones {
      std::int32_t words[16];
    };
    constexpr std::int32_t k = 0x0001'0001;
    static constexpr Ones kOnes{k, k, k, k, k, k, k, k, k, k, k, k, k, k, k, k};
    decltype(x.raw) first, second;
    asm("vpmaddubsw %4, %3, %1\n\tvpmaddubsw %6, %5, %2\n\tvpaddw %2, %1, %1\n\tvpmaddwd %7, %1, %1\n\tvpaddd %1, %0, "
        "%0"
        : "+v"(sum.raw), "=&v"(first), "=&v"(second)
        : "v"(x.raw), "v"(w.raw), "v"(next_x.raw), "v"(next_w.raw), "m"(kOnes));
    return sum;
  }
};

struct HalvesWithoutDots : Dot<std::int16_t> {
  static constexpr double kCost = 1.2;
  static constexpr int kSpare = 1;

  // As one statement, or the compiler would make all of a tile's products first, and have nowhere to keep them.
  static HWY_INLINE IntVector add(IntVector sum, IntVector x, IntVector w) {
    decltype(x.raw) products;
    asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+v"(sum.raw), "=&v"(products) : "v"(x.raw), "v"(w.raw));
    return sum;
  }
};

#elif HWY_ARCH_ARM_A64 && (HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128)

struct BytesWithDots : Dot<std::uint8_t> {
  static constexpr int kLeftOffset = 128;

  static HWY_INLINE IntVector left(IntVector x) { return x ^ hn::BitCast(Ints(), hn::Set(Bytes(), 128)); }
  static HWY_INLINE IntVector add(IntVector sum, IntVector x, IntVector w) {
    asm(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %1.16b, %2.16b" : "+w"(sum.raw) : "w"(x.raw), "w"(w.raw));
    return sum;
  }
};

using BytesWithoutDots = void;
using BoundedBytes = void;

struct HalvesWithoutDots : Dot<std::int16_t> {
  static constexpr double kCost = 2;

  /// All the first halves, and then all the second.
  static HWY_INLINE IntVector left(IntVector x) {
    const int16x8_t halves = vreinterpretq_s16_s32(x.raw);
    return IntVector(vreinterpretq_s32_s16(vuzp1q_s16(halves, vrev32q_s16(halves))));
  }
  static HWY_INLINE IntVector right(IntVector w) { return left(w); }
  static HWY_INLINE IntVector add(IntVector sum, IntVector x, IntVector w) {
    const int16x8_t a = vreinterpretq_s16_s32(x.raw);
    const int16x8_t b = vreinterpretq_s16_s32(w.raw);
    return IntVector(vmlal_high_s16(vmlal_s16(sum.raw, vget_low_s16(a), vget_low_s16(b)), a, b));
  }
};

using HalvesWithDots = HalvesWithoutDots;

#else

using BytesWithoutDots = PlainDot<std::uint8_t>;
using BoundedBytes = void;
using HalvesWithoutDots = PlainDot<std::int16_t>;
using BytesWithDots = BytesWithoutDots;
using HalvesWithDots = HalvesWithoutDots;

#endif

}  // namespace tercel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
