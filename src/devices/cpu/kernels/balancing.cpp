// Scaling both matrices of a paired product, so that their elements are about 1 in size.
//
// The size of a row or column should be its root mean square, but squares overflow and underflow. The geometric mean of
// the largest and the average magnitude does not, and is as good: equal for a constant or a single spike, and about 1.5
// times as large for noise.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/kernels/balancing.cpp"
#include <hwy/foreach_target.h>

#include "devices/cpu/kernels/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE Vector size_from(Vector largest, Vector total, int64_t count) {
  return hn::Sqrt(largest) * hn::Sqrt(total * splat(0.5F / static_cast<float>(count)));
}

/// A size of 0 gives any finite number.
HWY_INLINE Vector reciprocal(Vector size) {
  return splat(1) / at_least(size, splat(std::numeric_limits<float>::min()));
}

/// Loads the thirds of one chunk from any row, and multiplies them by their factors.
class ChunkReader {
 public:
  HWY_INLINE ChunkReader(const Segment& chunk, const float* factors)
      : offset_(chunk.offset),
        steps_((static_cast<std::uint32_t>(chunk.length) + 2) / 3),
        parts_{Part(steps_), Part(std::min(chunk.length - steps_, steps_)),
               Part(std::max<int64_t>(chunk.length - 2 * steps_, 0))},
        factors_{load(factors), load(factors + kLanes), load(factors + 2 * kLanes)} {}

  HWY_INLINE Vector third(const float* row, int i) const {
    return parts_[i].load(row + offset_ + i * steps_) * factors_[i];
  }

 private:
  int64_t offset_;
  int64_t steps_;
  Part<> parts_[3];
  Vector factors_[3];
};

// As many rows as have their totals in registers.
constexpr int kRows = std::min(kRegisters / 4, kLanes);

/// Calls `body(i, place, thirds)` for each chunk of each of `kRows` rows.
template <class Body>
HWY_INLINE void for_each_chunk(const Balancing& job, const float* const* rows, const Body& body) {
  int64_t place = 0;
  for (const Segment& chunk : job.chunks) {
    const ChunkReader reader(chunk, job.factors + place);
    TERCEL_UNROLL
    for (int i = 0; i < kRows; ++i)
      body(i, place, {reader.third(rows[i], 0), reader.third(rows[i], 1), reader.third(rows[i], 2)});
    place += 3 * kLanes;
  }
}

HWY_INLINE void measure_rows(const Balancing& job, const float* const* rows, Vector* totals, Vector* peaks) {
  Vector total[kRows];
  Vector peak[kRows];
  TERCEL_UNROLL
  for (int i = 0; i < kRows; ++i) total[i] = peak[i] = splat(0);
  for_each_chunk(job, rows, [&](int i, int64_t /*place*/, const Vector(&x)[3]) TERCEL_INLINE {
    total[i] = total[i] + (hn::Abs(x[0]) + hn::Abs(x[1]) + hn::Abs(x[2]));
    peak[i] = hn::Max(peak[i], hn::Max(hn::Max(hn::Abs(x[0]), hn::Abs(x[1])), hn::Abs(x[2])));
  });
  TERCEL_UNROLL
  for (int i = 0; i < kRows; ++i) totals[i] = total[i], peaks[i] = peak[i];
}

HWY_INLINE void scale_rows(const Balancing& job, const float* const* rows, const float* factors, float* to,
                           Vector* offsets) {
  Vector offset[kRows];
  Vector factor[kRows];
  TERCEL_UNROLL
  for (int i = 0; i < kRows; ++i) offset[i] = splat(0), factor[i] = splat(factors[i]);
  for_each_chunk(job, rows, [&](int i, int64_t place, const Vector(&x)[3]) TERCEL_INLINE {
    TERCEL_UNROLL
    for (int third = 0; third < 3; ++third)
      store(x[third] * factor[i], to + i * PairedKernels::row_stride(kLanes) + place + third * kLanes);
    offset[i] = hn::NegMulAdd(x[0] * factor[i], x[1] * factor[i], offset[i]);
  });
  TERCEL_UNROLL
  for (int i = 0; i < kRows; ++i) offsets[i] = offset[i];
}

void balance_left(const Balancing& given) {
  const Balancing job = given;
  int64_t length = 0;
  for (const Segment& chunk : job.chunks) length += chunk.length;
  RowWalk walk(job.left);
  // A vector's worth of rows at a time, so that their totals share the work across lanes.
  for (int64_t first = 0; first < job.pixels; first += kLanes) {
    const int64_t count = std::min<int64_t>(kLanes, job.pixels - first);
    const float* rows[kLanes];
    for (int64_t i = 0; i < kLanes; ++i) rows[i] = i < count ? walk.next() : rows[0];
    Vector totals[kLanes];
    Vector peaks[kLanes];
    for (int64_t i = round_up(count, kRows); i < kLanes; ++i) totals[i] = peaks[i] = splat(0);

    for (int64_t i = 0; i < count; i += kRows) measure_rows(job, rows + i, totals + i, peaks + i);
    const Vector sizes = size_from(lane_for_each<Peak>(peaks), lane_for_each<Sum>(totals), length);
    store(sizes, job.sizes + first);
    float factors[kLanes];
    store(reciprocal(sizes), factors);
    for (int64_t i = 0; i < count; i += kRows)
      scale_rows(job, rows + i, factors + i, job.rows + (first + i) * PairedKernels::row_stride(kLanes), totals + i);
    store(lane_for_each<Sum>(totals), job.offsets + first);
  }
}

void balance_columns(float* panel, int64_t rows, int64_t width, float* sizes) {
  for (int64_t column = 0; column < width; column += kLanes) {
    const Part part(width - column);
    Vector total = splat(0);
    Vector peak = splat(0);
    for (int64_t row = 0; row < rows; ++row) {
      const Vector magnitude = hn::Abs(part.load(panel + row * width + column));
      total = total + magnitude;
      peak = hn::Max(peak, magnitude);
    }
    const Vector size = size_from(peak, total, rows);
    part.store(size, sizes + column);
    const Vector factor = reciprocal(size);
    for (float* at = panel + column; at < panel + rows * width; at += width) part.store(part.load(at) * factor, at);
  }
}

void add_squares(const float* panel, int64_t rows, int64_t width, float* totals) {
  for (int64_t row = 0; row < rows; ++row) {
    Vector total = load(totals + row * kLanes);
    for (int64_t column = 0; column < width; column += kLanes) {
      const Vector weights = Part(width - column).load(panel + row * width + column);
      total = hn::MulAdd(weights, weights, total);
    }
    store(total, totals + row * kLanes);
  }
}

void finish_panel(float* panel, int64_t steps, int64_t width, const float* factors) {
  for (int64_t column = 0; column < width; column += kLanes) {
    const Part part(width - column);
    Vector offsets = splat(0);
    for (int64_t step = 0; step < steps; ++step) {
      Vector weights[3];
      TERCEL_UNROLL
      for (int i = 0; i < 3; ++i) {
        float* at = panel + (1 + 3 * step + i) * width + column;
        weights[i] = part.load(at) * splat(factors[3 * step + i]);
        part.store(weights[i], at);
      }
      offsets = hn::NegMulAdd(weights[0], weights[1], offsets);
    }
    part.store(offsets, panel + column);
  }
}

}  // namespace

void add_balancing(Kernels& kernels) {
  kernels.paired.balance_left = balance_left;
  kernels.balance_columns = balance_columns;
  kernels.add_squares = add_squares;
  kernels.paired.finish_panel = finish_panel;
}

}  // namespace tercel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
