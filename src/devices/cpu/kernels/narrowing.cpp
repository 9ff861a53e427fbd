// From floats to 16-bit integers for a product, and from its sums back to floats.

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/kernels/narrowing.cpp"
#include <hwy/foreach_target.h>

#include "devices/cpu/kernels/bytes-inl.h"
#include "devices/cpu/kernels/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::cpu::HWY_NAMESPACE {
namespace {

/// Rounding makes a row of the most elements that layers allow longer by at most 64, and products still fit i32.
constexpr float kLength = 32'700;

/// Two vectors as halves, in order.
HWY_INLINE void store_halves(IntVector a, IntVector b, std::int16_t* to) {
#if HWY_TARGET <= HWY_AVX3
  _mm512_storeu_si512(
      to, _mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7), _mm512_packs_epi32(a.raw, b.raw)));
#elif HWY_TARGET == HWY_AVX2
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), _mm256_permute4x64_epi64(_mm256_packs_epi32(a.raw, b.raw), 0xD8));
#else
  const hn::Rebind<std::int16_t, Ints> halves;
  hn::StoreU(hn::DemoteTo(halves, a), halves, to);
  hn::StoreU(hn::DemoteTo(halves, b), halves, to + kLanes);
#endif
}

/// Calls `body(i, place, a, b)` with each two vectors of each of `kRows` rows, times their factors.
template <int kRows, class Body>
HWY_INLINE void for_each_pair(const Narrowing& job, const float* const* rows, const Body& body) {
  const int64_t whole = job.run / (2 * kLanes) * (2 * kLanes);
  int64_t place = 0;
  for (const int64_t offset : job.offsets) {
    const auto take = [&](int64_t k, const auto& first, const auto& second) TERCEL_INLINE {
      const Vector factors[] = {load(job.factors + place + k), load(job.factors + place + k + kLanes)};
      Vector x[kRows][2];
      TERCEL_UNROLL
      for (int i = 0; i < kRows; ++i) {
        x[i][0] = first.load(rows[i] + offset + k) * factors[0];
        x[i][1] = second.load(rows[i] + offset + k + kLanes) * factors[1];
      }
      TERCEL_UNROLL
      for (int i = 0; i < kRows; ++i) body(i, place + k, x[i][0], x[i][1]);
    };
    for (int64_t k = 0; k < whole; k += 2 * kLanes) take(k, Whole(), Whole());
    if (whole < job.run) take(whole, Part(job.run - whole), Part(std::max<int64_t>(job.run - whole - kLanes, 0)));
    place += job.run + job.run % 2;
  }
}

/// What to multiply a row by, if the sum of its squares is too small or too large for f32.
HWY_NOINLINE float careful_factor(const Narrowing& job, const float* row) {
  Vector peak = splat(0);
  for_each_pair<1>(job, &row, [&](int /*i*/, int64_t /*place*/, Vector a, Vector b) TERCEL_INLINE {
    peak = hn::Max(peak, hn::Max(hn::Abs(a), hn::Abs(b)));
  });
  const float largest = hn::GetLane(Peak::of_lanes(peak));
  constexpr float kMost = 0x1p126F;
  if (largest == 0) return kMost;
  const float scale = largest < 1 ? 0x1p88F : 0x1p-88F;
  Vector total = splat(0);
  for_each_pair<1>(job, &row, [&](int /*i*/, int64_t /*place*/, Vector a, Vector b) TERCEL_INLINE {
    total = hn::MulAdd(a * splat(scale), a * splat(scale), hn::MulAdd(b * splat(scale), b * splat(scale), total));
  });
  const float length = std::sqrt(hn::GetLane(Sum::of_lanes(total)));
  return std::isfinite(length) ? std::min(kLength / length * scale, kMost) : NAN;
}

void narrow_rows(const Narrowing& given) {
  constexpr int kRows = std::min(4, kLanes);
  const Narrowing job = given;
  RowWalk walk(job.left);
  // A vector's worth of rows at a time, so that their totals share the work across lanes.
  for (int64_t first = 0; first < job.pixels; first += kLanes) {
    const int64_t count = std::min<int64_t>(kLanes, job.pixels - first);
    const float* rows[kLanes];
    for (int64_t i = 0; i < kLanes; ++i) rows[i] = i < count ? walk.next() : rows[i - 1];
    Vector totals[kLanes];
    for (int64_t i = round_up(count, kRows); i < kLanes; ++i) totals[i] = splat(1);
    for (int64_t next = 0; next < count; next += kRows) {
      Vector squares[kRows][2];
      TERCEL_UNROLL
      for (auto& pair : squares) pair[0] = pair[1] = splat(0);
      for_each_pair<kRows>(job, rows + next, [&](int i, int64_t /*place*/, Vector a, Vector b) TERCEL_INLINE {
        squares[i][0] = hn::MulAdd(a, a, squares[i][0]);
        squares[i][1] = hn::MulAdd(b, b, squares[i][1]);
      });
      TERCEL_UNROLL
      for (int i = 0; i < kRows; ++i) totals[next + i] = squares[i][0] + squares[i][1];
    }

    const Vector total = lane_for_each<Sum>(totals);
    float factors[kLanes];
    store(splat(kLength) / hn::Sqrt(total), factors);
    const auto is_unusual = hn::Or(total < splat(0x1p-80F), splat(0x1p80F) < total);
    if (HWY_UNLIKELY(!hn::AllFalse(Floats(), is_unusual))) {
      std::uint8_t bits[8];
      hn::StoreMaskBits(Floats(), is_unusual, bits);
      for (int64_t i = 0; i < count; ++i) {
        if ((bits[i / 8] >> i % 8 & 1) != 0) factors[i] = careful_factor(job, rows[i]);
      }
    }
    store(splat(1) / load(factors), job.sizes + first);

    for (int64_t next = 0; next < count; next += kRows) {
      std::int16_t* to = job.rows + (first + next) * job.row_stride;
      Vector factor[kRows];
      TERCEL_UNROLL
      for (int i = 0; i < kRows; ++i) factor[i] = splat(factors[next + i]);
      for_each_pair<kRows>(job, rows + next, [&](int i, int64_t place, Vector a, Vector b) TERCEL_INLINE {
        if (next + i < count)
          store_halves(nearest(a * factor[i]), nearest(b * factor[i]), to + i * job.row_stride + place);
      });
    }
  }
}

void narrow_columns(const float* panel, int64_t rows, int64_t run, int64_t width, const float* factors,
                    std::int32_t* words, float* sizes) {
  for (int64_t column = 0; column < width; column += kLanes) {
    const auto element = [&](int64_t row)
                             TERCEL_INLINE { return load(panel + row * width + column) * splat(factors[row]); };
    Vector total = splat(0x1p-100F);
    Vector peak = splat(0);
    for (int64_t row = 0; row < rows; ++row) {
      total = hn::MulAdd(element(row), element(row), total);
      peak = hn::Max(peak, hn::Abs(element(row)));
    }
    // Sums have room for columns twice as long as the rows, if their elements fit.
    const Vector factor = sizes != nullptr ? splat(kLength) / at_least(hn::Sqrt(total) * splat(0.5F), peak) : splat(1);
    if (sizes != nullptr) store(load(sizes + column) / factor, sizes + column);
    std::int32_t* to = words + column;
    for (int64_t first = 0; first < rows; first += run) {
      for (int64_t k = 0; k < run; k += 2, to += width) {
        const IntVector low = nearest(element(first + k) * factor) & hn::Set(Ints(), 0xFFFF);
        store(k + 1 < run ? low | hn::ShiftLeft<16>(nearest(element(first + k + 1) * factor)) : low, to);
      }
    }
  }
}

template <int kVectors>
void widen_with(const Product& given) {
  const Product job = given;
  const Part end(job.width - (kVectors - 1) * kLanes);
  const auto read = [&](const float* from, int v) TERCEL_INLINE {
    return v + 1 < kVectors ? load(from + v * kLanes) : end.load(from + v * kLanes);
  };
  Vector sizes[kVectors];
  Vector start[kVectors];
  TERCEL_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    sizes[v] = load(job.column_sizes + v * kLanes);
    start[v] = job.start != nullptr ? read(job.start, v) : splat(0);
  }
  const bool clamps = job.low != -Finish::kInfinity || job.high != Finish::kInfinity;
  const auto* sums = reinterpret_cast<const std::int32_t*>(job.panel);
  for (int64_t pixel = 0; pixel < job.pixels; ++pixel, sums += kVectors * kLanes) {
    Vector x[kVectors];
    TERCEL_UNROLL
    for (int v = 0; v < kVectors; ++v)
      x[v] = hn::MulAdd(load_floats(Whole(), sums + v * kLanes) * sizes[v], splat(job.row_sizes[pixel]), start[v]);
    if (job.addend != nullptr) {
      TERCEL_UNROLL
      for (int v = 0; v < kVectors; ++v) x[v] = x[v] + read(job.addend + pixel * job.addend_stride, v);
    }
    if (clamps) {
      TERCEL_UNROLL
      for (Vector& one : x) one = clamped(one, splat(job.low), splat(job.high));
    }
    float* to = job.result + pixel * job.result_stride;
    TERCEL_UNROLL
    for (int v = 0; v < kVectors; ++v)
      v + 1 < kVectors ? store(x[v], to + v * kLanes) : end.store(x[v], to + v * kLanes);
  }
}

void widen(const Product& job) {
  const int64_t vectors = ceil_div(job.width, kLanes);
  if constexpr (kRegisters > 16) {
    if (vectors > 2) return vectors == 3 ? widen_with<3>(job) : widen_with<4>(job);
  }
  vectors == 1 ? widen_with<1>(job) : widen_with<2>(job);
}

}  // namespace

void add_narrowing(Kernels& kernels) { kernels.narrow = {false, narrow_rows, narrow_columns, widen}; }

}  // namespace tercel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
