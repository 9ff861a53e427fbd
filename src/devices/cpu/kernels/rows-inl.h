// Going through the rows of a matrix, and combining the lanes of each.

#if defined(TERCEL_CPU_ROWS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TERCEL_CPU_ROWS_INL_H
#undef TERCEL_CPU_ROWS_INL_H
#else
#define TERCEL_CPU_ROWS_INL_H
#endif

#include <utility>

#include "devices/cpu/kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::cpu::HWY_NAMESPACE {

class RowWalk {
 public:
  HWY_INLINE explicit RowWalk(const LeftRows& rows) : rows_(rows), left_of_run_(rows.run), runs_left_(rows.runs) {}

  template <class T = float>
  HWY_INLINE const T* next() {
    const T* row = static_cast<const T*>(rows_.first) + offset_;
    offset_ += rows_.stride;
    if (--left_of_run_ == 0) {
      offset_ += rows_.jump;
      left_of_run_ = rows_.run;
      if (--runs_left_ == 0) offset_ += rows_.leap, runs_left_ = rows_.runs;
    }
    return row;
  }

  /// The same for several, which is quicker where they are all in one run.
  template <class T, int kCount>
  HWY_INLINE void next(const T* (&rows)[kCount]) {
    if (left_of_run_ <= kCount) {
      const T* found[kCount];
      _Pragma("GCC unroll 1") for (const T*& row : found) row = next<T>();
      TERCEL_UNROLL
      for (int i = 0; i < kCount; ++i) rows[i] = found[i];
      return;
    }
    left_of_run_ -= kCount;
    TERCEL_UNROLL
    for (const T*& row : rows)
      row = static_cast<const T*>(rows_.first) + std::exchange(offset_, offset_ + rows_.stride);
  }

 private:
  LeftRows rows_;
  int64_t offset_ = 0;
  int64_t left_of_run_;
  int64_t runs_left_;
};

/// Rows in tiles of at most `most`. A short tile waits on its loads, so the last few tiles give up a row each in place
/// of one giving up many.
struct Tiling {
  HWY_INLINE Tiling(int64_t rows, int64_t most)
      : tiles(ceil_div(rows, most)),
        pixels(tiles >= most ? most : ceil_div(rows, tiles)),
        short_tiles(tiles * pixels - rows) {}

  int64_t tiles;
  int64_t pixels;
  int64_t short_tiles;
};

/// How far each of a product's steps moves on in what it fetches ahead.
HWY_INLINE int64_t prefetch_step(int64_t bytes, int64_t steps) {
  constexpr int64_t kCacheLine = 64;
  return std::min(kCacheLine, bytes / steps);
}

struct Sum {
  static constexpr float kIdentity = 0;
  static HWY_INLINE Vector of(Vector a, Vector b) { return a + b; }
  static HWY_INLINE Vector of_lanes(Vector x) { return hn::SumOfLanes(Floats(), x); }
};

/// The largest, which may pass over a NaN.
struct Peak {
  static constexpr float kIdentity = -Finish::kInfinity;
  static HWY_INLINE Vector of(Vector a, Vector b) { return hn::Max(a, b); }
  static HWY_INLINE Vector of_lanes(Vector x) { return hn::MaxOfLanes(Floats(), x); }
};

/// Lane i combines all lanes of `vectors[i]`. That is three instructions for each, where one alone takes eight.
template <class Combine, int kCount = kLanes>
HWY_INLINE Vector lane_for_each(const Vector* vectors) {
  if constexpr (kCount == 1) {
    return vectors[0];
  } else {
#if HWY_TARGET != HWY_SCALAR
    const Vector low = lane_for_each<Combine, kCount / 2>(vectors);
    const Vector high = lane_for_each<Combine, kCount / 2>(vectors + kCount / 2);
    return Combine::of(hn::ConcatEven(Floats(), high, low), hn::ConcatOdd(Floats(), high, low));
#endif
  }
}

}  // namespace tercel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
