// Attention with a query in each lane, so that a softmax never combines lanes, and keys and values need no packing.

#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/kernels/attention.cpp"
#include <hwy/foreach_target.h>

#include "devices/cpu/kernels/math-inl.h"
#include "devices/cpu/kernels/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::cpu::HWY_NAMESPACE {
namespace {

constexpr int kMostRows = 8;

constexpr int rows_for(int vectors) { return std::min(kMostRows, (kRegisters - 2 - vectors) / vectors); }

/// result = result * factors + left * right, or without factors, the product alone. A row of `left` is a pixel.
struct LaneProduct {
  Image left;
  int64_t depth;
  const float* right;
  const float* factors;
  float* result;
};

template <int kVectors, int kRows>
void multiply_lanes(const LaneProduct& job, int64_t row, int64_t tiles) {
  constexpr int64_t kWidth = kVectors * kLanes;
  const int64_t step = job.left.channel_stride;
  for (; tiles > 0; --tiles, row += kRows) {
    float* result = job.result + row * kWidth;
    const float* left[kRows];
    Vector sums[kRows][kVectors];
    TERCEL_UNROLL
    for (int i = 0; i < kRows; ++i) {
      left[i] = job.left.at(0, row + i, 0);
      TERCEL_UNROLL
      for (Vector& sum : sums[i]) sum = splat(0);
    }
    const float* right = job.right;
    const float* const end = right + job.depth * kWidth;
    int64_t k = 0;
    do {
      Vector others[kVectors];
      TERCEL_UNROLL
      for (int v = 0; v < kVectors; ++v) others[v] = load(right + v * kLanes);
      TERCEL_UNROLL
      for (int i = 0; i < kRows; ++i) {
        const Vector x = load_repeated(left[i] + k);
        TERCEL_UNROLL
        for (int v = 0; v < kVectors; ++v) sums[i][v] = hn::MulAdd(x, others[v], sums[i][v]);
      }
      k += step;
    } while ((right += kWidth) != end);

    if (job.factors != nullptr) {
      TERCEL_UNROLL
      for (int i = 0; i < kRows * kVectors; ++i) {
        Vector& sum = sums[i / kVectors][i % kVectors];
        sum = hn::MulAdd(load(result + i * kLanes), load(job.factors + i % kVectors * kLanes), sum);
      }
    }
    TERCEL_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i) store(sums[i / kVectors][i % kVectors], result + i * kLanes);
  }
}

template <int kVectors>
void multiply_lanes(const LaneProduct& job, int64_t rows) {
  static constexpr auto kByRows = []<int... kRows>(std::integer_sequence<int, kRows...>) {
    return std::array<void (*)(const LaneProduct&, int64_t, int64_t), sizeof...(kRows)>{
        multiply_lanes<kVectors, kRows + 1>...};
  }(std::make_integer_sequence<int, rows_for(kVectors)>());
  const auto [tiles, height, short_tiles] = Tiling(rows, rows_for(kVectors));
  kByRows[height - 1](job, 0, tiles - short_tiles);
  if (short_tiles > 0) kByRows[height - 2](job, (tiles - short_tiles) * height, short_tiles);
}

/// Turns the scores into weights, and sets the factors that bring earlier sums to the new peaks. A NaN that the peak
/// passes over reaches every result through the total.
template <int kVectors>
void weigh(const Attending& job, float* factors) {
  float* const end = job.scores + job.key_count * kVectors * kLanes;
  const auto weight = [](Vector x, Vector peak) TERCEL_INLINE { return math::exp2((x - peak) * splat(math::kLog2e)); };
  Vector peaks[kVectors];
  Vector totals[kVectors];
  TERCEL_UNROLL
  for (int v = 0; v < kVectors; ++v) peaks[v] = load(job.peaks + v * kLanes), totals[v] = splat(0);
  for (const float* row = job.scores; row != end; row += kVectors * kLanes) {
    TERCEL_UNROLL
    for (int v = 0; v < kVectors; ++v) peaks[v] = Peak::of(load(row + v * kLanes), peaks[v]);
  }
  for (float* row = job.scores; row != end; row += kVectors * kLanes) {
    TERCEL_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const Vector share = weight(load(row + v * kLanes), peaks[v]);
      totals[v] = totals[v] + share;
      store(share, row + v * kLanes);
    }
  }
  TERCEL_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    const Vector factor = weight(load(job.peaks + v * kLanes), peaks[v]);
    store(factor, factors + v * kLanes);
    store(peaks[v], job.peaks + v * kLanes);
    store(hn::MulAdd(load(job.totals + v * kLanes), factor, totals[v]), job.totals + v * kLanes);
  }
}

template <int kVectors = kPanelVectors>
void attend(const Attending& job) {
  if constexpr (kVectors > 1) {
    if (job.vectors < kVectors) return attend<kVectors - 1>(job);
  }
  float factors[kVectors * kLanes];
  std::ranges::fill(factors, 1.0F);
  multiply_lanes<kVectors>({job.keys, job.key_depth, job.queries, job.is_masked ? factors : nullptr, job.scores},
                           job.key_count);
  weigh<kVectors>(job, factors);
  multiply_lanes<kVectors>({job.values.transposed(), job.key_count, job.scores, factors, job.sums}, job.value_depth);
}

}  // namespace

void add_attention(Kernels& kernels) { kernels.attend = attend<>; }

}  // namespace tercel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
