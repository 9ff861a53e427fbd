// Windows that slide over each channel by itself: depthwise convolution and pooling.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/kernels/windows.cpp"
#include <hwy/foreach_target.h>

#include "devices/cpu/kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::cpu::HWY_NAMESPACE {
namespace {

// Enough sums to keep two FMA units busy, and few enough to leave 16 registers room for a row of seven taps.
constexpr int kMaxPixels = 8;

/// One column of the result, `kPixels` wide, from top to bottom, so that each input row is loaded into the first-level
/// cache once. With `kTaps` and `kStride` known, each input is also loaded just once for all the taps of a row.
template <int kPixels, int kTaps, int kStride>
void depthwise_strip(const Sliding& given, const float* filter, const Finish& finish) {
  const Sliding job = given;
  const Box& box = job.box;
  const int64_t taps = kTaps > 0 ? kTaps : job.columns.size;
  const int64_t filter_stride = (1 + job.rows.size * taps) * kLanes;
  const int64_t left = reach_of(job.columns, box.columns).begin;
  const int64_t pixels = box.columns.size();
  const int64_t step = job.input.pixel_stride;
  const Vector low = splat(finish.low);
  const Vector high = splat(finish.high);
  const Image* addend = finish.addend;

  // Which input columns exist and are needed, counted from `left`.
  const Range present = reach_of(job.columns, box.columns).within({0, job.input_extent.columns});
  const Range inside{present.begin - left, present.end - left};
  const std::uint32_t inside_bits = kTaps > 0 && !inside.empty() ? (1U << inside.end) - (1U << inside.begin) : 0;

  for (int64_t y = box.rows.begin; y < box.rows.end; ++y) {
    const Range rows = taps_inside(job.rows, y, job.input_extent.rows);
    const int64_t top = y * job.rows.stride - job.rows.before + rows.begin * job.rows.dilation;
    const float* vector_filter = filter + box.channels.begin / kLanes * filter_stride;
    for (int64_t channel = box.channels.begin; channel < box.channels.end;
         channel += kLanes, vector_filter += filter_stride) {
      const Part part(box.channels.end - channel);
      Vector sums[kPixels];
      TERCEL_UNROLL
      for (Vector& sum : sums) sum = load(vector_filter);

      const float* row_filter = vector_filter + (1 + rows.begin * taps) * kLanes;
      int64_t row = job.input.offset(top, left, 0) + channel;
      for (int64_t count = rows.size(); count > 0; --count) {
        if constexpr (kTaps > 0) {
          Vector weights[kTaps];
          TERCEL_UNROLL
          for (int tap = 0; tap < kTaps; ++tap) weights[tap] = load(row_filter + tap * kLanes);
          int64_t offset = row;
          TERCEL_UNROLL
          for (int x = 0; x < (kPixels - 1) * kStride + kTaps; ++x, offset += step) {
            if (HWY_UNLIKELY((inside_bits >> x & 1) == 0)) continue;
            const Vector element = part.load(job.input.data + offset);
            TERCEL_UNROLL
            for (int i = 0; i < kPixels; ++i) {
              const int tap = x - i * kStride;
              if (tap >= 0 && tap < kTaps) sums[i] = hn::MulAdd(element, weights[tap], sums[i]);
            }
          }
        } else {
          for (int64_t tap = 0; tap < taps; ++tap) {
            const Vector weight = load(row_filter + tap * kLanes);
            int64_t x = tap * job.columns.dilation;
            TERCEL_UNROLL
            for (int i = 0; i < kPixels; ++i, x += job.columns.stride) {
              if (x < inside.begin || x >= inside.end) continue;
              sums[i] = hn::MulAdd(part.load(job.input.data + (row + x * step)), weight, sums[i]);
            }
          }
        }
        row += job.rows.dilation * job.input.row_stride;
        row_filter += taps * kLanes;
      }

      if (addend != nullptr) {
        const float* from = addend->at(y, box.columns.begin, channel);
        TERCEL_UNROLL
        for (int i = 0; i < kPixels; ++i) {
          if (i < pixels) sums[i] = sums[i] + part.load(from + i * addend->pixel_stride);
        }
      }
      float* to = job.result.at(y, box.columns.begin, 0) + channel;
      TERCEL_UNROLL
      for (int i = 0; i < kPixels; ++i) {
        if (i < pixels) part.store(clamped(sums[i], low, high), to + i * job.result.pixel_stride);
      }
    }
  }
}

using StripKernel = void (*)(const Sliding&, const float*, const Finish&);

template <int kTaps, int kStride>
StripKernel strip_kernel(int64_t pixels) {
  if (pixels <= 5) return depthwise_strip<5, kTaps, kStride>;
  return pixels <= 7 ? depthwise_strip<7, kTaps, kStride> : depthwise_strip<kMaxPixels, kTaps, kStride>;
}

StripKernel strip_kernel(const Window& columns, int64_t pixels) {
  if (columns.dilation == 1 && columns.stride == 1) {
    if (columns.size == 3) return strip_kernel<3, 1>(pixels);
    if (columns.size == 5) return strip_kernel<5, 1>(pixels);
    if (columns.size == 7) return strip_kernel<7, 1>(pixels);
  } else if (columns.dilation == 1 && columns.stride == 2) {
    if (columns.size == 3) return strip_kernel<3, 2>(pixels);
    if (columns.size == 5) return strip_kernel<5, 2>(pixels);
  }
  return depthwise_strip<kMaxPixels, 0, 0>;
}

void depthwise(const Sliding& job, const float* filter, const Finish& finish) {
  // A strip's window, on as many channels as are taken at a time, should fill no more than half of a 32 KiB cache.
  constexpr int64_t kWindowFloats = 4096;
  const int64_t window = (job.rows.size + job.rows.stride) * reach_of(job.columns, {0, kMaxPixels}).size();
  const int64_t vectors = ceil_div(job.box.channels.size(), kLanes);
  const int64_t groups = ceil_div(vectors, std::max<int64_t>(kWindowFloats / kLanes / window, 64 / kLanes));
  const int64_t strips = ceil_div(job.box.columns.size(), kMaxPixels);
  Sliding strip = job;
  for (int64_t index = 0; index < strips; ++index) {
    strip.box.columns = piece_of(job.box.columns, index, strips);
    const StripKernel kernel = strip_kernel(job.columns, strip.box.columns.size());
    for (int64_t group = 0; group < groups; ++group) {
      strip.box.channels = piece_of(job.box.channels, group, groups, kLanes);
      kernel(strip, filter, finish);
    }
  }
}

/// `kPixels` neighbouring results, whose windows have the same taps inside the image and lie `step` apart.
template <bool kMax, int kPixels>
HWY_INLINE void pool_pixels(const Image& taps, const Extent& extent, int64_t step, float* to, int64_t result_step) {
  for (int64_t channel = 0; channel < extent.channels; channel += kLanes) {
    const Part part(extent.channels - channel);
    Vector totals[kPixels];
    TERCEL_UNROLL
    for (Vector& total : totals) total = splat(kMax ? -Finish::kInfinity : 0);
    for (int64_t y = 0; y < extent.rows; ++y) {
      for (int64_t x = 0; x < extent.columns; ++x) {
        const float* from = taps.at(y, x, 0) + channel;
        TERCEL_UNROLL
        for (int i = 0; i < kPixels; ++i) {
          const Vector element = part.load(from + i * step);
          totals[i] = kMax ? hn::Max(element, totals[i]) : totals[i] + element;
        }
      }
    }
    TERCEL_UNROLL
    for (int i = 0; i < kPixels; ++i) part.store(totals[i], to + i * result_step + channel);
  }
}

template <bool kMax>
void pool_box(const Sliding& given) {
  constexpr int kPixels = 6;
  const Sliding job = given;
  const Box& box = job.box;
  const int64_t step = job.columns.stride * job.input.pixel_stride;
  for (int64_t y = box.rows.begin; y < box.rows.end; ++y) {
    const Range rows = taps_inside(job.rows, y, job.input_extent.rows);
    const int64_t top = y * job.rows.stride - job.rows.before + rows.begin * job.rows.dilation;
    for (int64_t x = box.columns.begin; x < box.columns.end;) {
      const Range columns = taps_inside(job.columns, x, job.input_extent.columns);
      const int64_t left = x * job.columns.stride - job.columns.before + columns.begin * job.columns.dilation;
      const Image taps{job.input.data, job.input.offset(top, left, box.channels.begin),
                       job.input.row_stride * job.rows.dilation, job.input.pixel_stride * job.columns.dilation, 1};
      const Extent extent{rows.size(), columns.size(), box.channels.size()};
      float* to = job.result.at(y, x, box.channels.begin);
      if (x + kPixels <= box.columns.end &&
          taps_inside(job.columns, x + kPixels - 1, job.input_extent.columns) == columns) {
        pool_pixels<kMax, kPixels>(taps, extent, step, to, job.result.pixel_stride);
        x += kPixels;
      } else {
        pool_pixels<kMax, 1>(taps, extent, step, to, job.result.pixel_stride);
        ++x;
      }
    }
  }
}

void pool(const Sliding& job, ReduceKind kind) { kind == ReduceKind::max ? pool_box<true>(job) : pool_box<false>(job); }

}  // namespace

void add_windows(Kernels& kernels) {
  kernels.depthwise = depthwise;
  kernels.pool = pool;
}

}  // namespace tercel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
