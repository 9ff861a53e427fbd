// Windows that slide over each channel by itself: depthwise convolution and pooling.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/kernels/windows.cpp"
#include <hwy/foreach_target.h>

#include "devices/cpu/kernels/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::cpu::HWY_NAMESPACE {
namespace {

// Enough sums to keep two FMA units busy, and few enough to leave 16 registers room for a row of seven taps.
constexpr int kMaxPixels = 8;

/// Stores the first `pixels` sums, from (y, x) on.
template <int kPixels>
HWY_INLINE void finish_row(Vector (&sums)[kPixels], int64_t pixels, const Part<>& part, const Image& result,
                           const Finish& finish, int64_t y, int64_t x, int64_t channel) {
  if (finish.addend != nullptr) {
    const float* from = finish.addend->at(y, x, channel);
    TERCEL_UNROLL
    for (int i = 0; i < kPixels; ++i, from += finish.addend->pixel_stride) {
      if (i < pixels) sums[i] = sums[i] + part.load(from);
    }
  }
  if (finish.high != Finish::kInfinity) {
    TERCEL_UNROLL
    for (Vector& sum : sums) sum = clamped(sum, splat(finish.low), splat(finish.high));
  } else if (finish.low != -Finish::kInfinity) {
    TERCEL_UNROLL
    for (Vector& sum : sums) sum = at_least(sum, splat(finish.low));
  }
  float* to = result.at(y, x, 0) + channel;
  TERCEL_UNROLL
  for (int i = 0; i < kPixels; ++i, to += result.pixel_stride) {
    asm("" : "+r"(to));
    if (i < pixels) part.store(sums[i], to);
  }
}

/// One column of the result, `kPixels` wide, from top to bottom, so that each input row is loaded into the first-level
/// cache once. With `kTaps` and `kStride` known, each input is also loaded just once for all the taps of a row.
template <int kPixels, int kTaps, int kStride>
void depthwise_strip(const Sliding& given, const float* packed, const Finish& finish) {
  const Sliding job = given;
  const Box& box = job.box;
  const int64_t taps = kTaps > 0 ? kTaps : job.columns.size;
  const int64_t packed_stride = (1 + job.rows.size * taps) * kLanes;
  const int64_t left = reach_of(job.columns, box.columns).begin;
  const int64_t pixels = box.columns.size();
  const int64_t step = job.input.pixel_stride;

  // Which input columns exist and are needed, counted from `left`.
  const Range present = reach_of(job.columns, box.columns).within({0, job.input_extent.columns});
  const Range inside{present.begin - left, present.end - left};
  const std::uint32_t inside_bits = kTaps > 0 && !inside.empty() ? (1U << inside.end) - (1U << inside.begin) : 0;

  for (int64_t y = box.rows.begin; y < box.rows.end; ++y) {
    const Range rows = taps_inside(job.rows, y, job.input_extent.rows);
    const int64_t top = y * job.rows.stride - job.rows.before + rows.begin * job.rows.dilation;
    const float* vector_weights = packed + box.channels.begin / kLanes * packed_stride;
    for (int64_t channel = box.channels.begin; channel < box.channels.end;
         channel += kLanes, vector_weights += packed_stride) {
      const Part part(box.channels.end - channel);
      Vector sums[kPixels];
      TERCEL_UNROLL
      for (Vector& sum : sums) sum = load(vector_weights);

      const float* row_weights = vector_weights + (1 + rows.begin * taps) * kLanes;
      int64_t row = job.input.offset(top, left, 0) + channel;
      for (int64_t count = rows.size(); count > 0; --count) {
        if constexpr (kTaps > 0) {
          Vector weights[kTaps];
          TERCEL_UNROLL
          for (int tap = 0; tap < kTaps; ++tap) weights[tap] = load(row_weights + tap * kLanes);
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
            const Vector weight = load(row_weights + tap * kLanes);
            int64_t x = tap * job.columns.dilation;
            TERCEL_UNROLL
            for (int i = 0; i < kPixels; ++i, x += job.columns.stride) {
              if (x < inside.begin || x >= inside.end) continue;
              sums[i] = hn::MulAdd(part.load(job.input.data + (row + x * step)), weight, sums[i]);
            }
          }
        }
        row += job.rows.dilation * job.input.row_stride;
        row_weights += taps * kLanes;
      }

      finish_row(sums, pixels, part, job.result, finish, y, box.columns.begin, channel);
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

/// A 3x3 window on a tile of two rows, for every channel. It has so few taps that loading each input once for both
/// rows, and testing nothing away from the borders, both count.
template <int kPixels, int kStride, bool kInside>
HWY_INLINE void depthwise_3x3_tile(const Sliding& job, const Box& tile, const float* packed, const Finish& finish) {
  constexpr int kRows = 2;
  const Box reach{reach_of(job.rows, tile.rows), reach_of(job.columns, tile.columns)};
  const auto bits_inside = [](Range all, int64_t length) {
    const Range inside = all.within({0, length});
    return inside.empty() ? 0 : (1U << (inside.end - all.begin)) - (1U << (inside.begin - all.begin));
  };
  const std::uint32_t row_bits = bits_inside(reach.rows, job.input_extent.rows);
  const std::uint32_t column_bits = kInside ? ~0U : bits_inside(reach.columns, job.input_extent.columns);
  const int64_t corner = job.input.offset(reach.rows.begin, reach.columns.begin, 0);

  packed += tile.channels.begin * 10;
  for (int64_t channel = tile.channels.begin; channel < tile.channels.end; channel += kLanes, packed += 10 * kLanes) {
    const Part part(tile.channels.end - channel);
    Vector sums[kRows][kPixels];
    TERCEL_UNROLL
    for (int i = 0; i < kRows * kPixels; ++i) sums[i / kPixels][i % kPixels] = load(packed);

    TERCEL_UNROLL
    for (int y = 0; y < (kRows - 1) * kStride + 3; ++y) {
      if (HWY_UNLIKELY((row_bits >> y & 1) == 0)) continue;
      Vector weights[kRows][3];
      TERCEL_UNROLL
      for (int i = 0; i < kRows * 3; ++i)
        weights[i / 3][i % 3] = load(packed + (1 + std::clamp(y - i / 3 * kStride, 0, 2) * 3 + i % 3) * kLanes);
      const float* from = job.input.data + (corner + y * job.input.row_stride + channel);
      TERCEL_UNROLL
      for (int x = 0; x < (kPixels - 1) * kStride + 3; ++x, from += job.input.pixel_stride) {
        asm("" : "+r"(from));
        if (HWY_UNLIKELY((column_bits >> x & 1) == 0)) continue;
        const Vector element = part.load(from);
        TERCEL_UNROLL
        for (int i = 0; i < kRows * kPixels; ++i) {
          const int down = y - i / kPixels * kStride;
          const int across = x - i % kPixels * kStride;
          Vector& sum = sums[i / kPixels][i % kPixels];
          if (down >= 0 && down < 3 && across >= 0 && across < 3)
            sum = hn::MulAdd(element, weights[i / kPixels][across], sum);
        }
      }
    }

    TERCEL_UNROLL
    for (int y = 0; y < kRows; ++y) {
      if (y < tile.rows.size()) {
        finish_row(sums[y], kInside ? kPixels : tile.columns.size(), part, job.result, finish, tile.rows.begin + y,
                   tile.columns.begin, channel);
      }
    }
  }
}

template <int kPixels, int kStride>
void depthwise_3x3(const Sliding& given, const float* packed, const Finish& given_finish) {
  Sliding job = given;
  job.rows = {3, kStride, 1, given.rows.before};
  job.columns = {3, kStride, 1, given.columns.before};
  const Finish finish = given_finish;
  // Going down a few tiles before going across, the rows that they share are still in the first-level cache.
  constexpr int64_t kBand = 8;
  for (int64_t top = job.box.rows.begin; top < job.box.rows.end; top += kBand) {
    for (int64_t x = job.box.columns.begin; x < job.box.columns.end; x += kPixels)
      for (int64_t y = top; y < std::min(top + kBand, job.box.rows.end); y += 2) {
        const Box tile{job.box.rows.from(y, 2), job.box.columns.from(x, kPixels), job.box.channels};
        const Range reach = reach_of(job.columns, tile.columns);
        if (tile.columns.size() == kPixels && reach.begin >= 0 && reach.end <= job.input_extent.columns) {
          depthwise_3x3_tile<kPixels, kStride, true>(job, tile, packed, finish);
        } else {
          depthwise_3x3_tile<kPixels, kStride, false>(job, tile, packed, finish);
        }
      }
  }
}

template <int kStride>
void depthwise_3x3(const Sliding& job, const float* packed, const Finish& finish) {
  constexpr int kWide = kRegisters / 4;
  const int64_t columns = job.box.columns.size();
  const bool is_narrower_better = round_up(columns, kWide - 1) < round_up(columns, kWide) && columns < 8 * kWide;
  (is_narrower_better ? depthwise_3x3<kWide - 1, kStride> : depthwise_3x3<kWide, kStride>)(job, packed, finish);
}

void depthwise(const Sliding& job, const float* packed, const Finish& finish);

/// Results that are a dilation apart read inputs that are too, so each such set has a window without gaps.
void depthwise_by_phases(const Sliding& job, const float* packed, const Finish& finish) {
  struct Phase {
    Phase(const Window& dilated, int64_t phase, Range all, int64_t input_length)
        : window{.size = dilated.size, .before = ceil_div(dilated.before - phase, dilated.dilation)},
          first_input(phase - dilated.before + window.before * dilated.dilation),
          length(ceil_div(input_length - first_input, dilated.dilation)),
          results{ceil_div(all.begin - phase, dilated.dilation), ceil_div(all.end - phase, dilated.dilation)} {}

    Window window;
    int64_t first_input;
    int64_t length;
    Range results;
  };
  const auto spaced = [&](Image image) {
    image.row_stride *= job.rows.dilation;
    image.pixel_stride *= job.columns.dilation;
    return image;
  };
  for (int64_t y = 0; y < job.rows.dilation; ++y) {
    const Phase down(job.rows, y, job.box.rows, job.input_extent.rows);
    for (int64_t x = 0; x < job.columns.dilation && !down.results.empty(); ++x) {
      const Phase across(job.columns, x, job.box.columns, job.input_extent.columns);
      const Image addend = spaced((finish.addend != nullptr ? *finish.addend : job.result).from(y, x, 0));
      depthwise({spaced(job.input.from(down.first_input, across.first_input, 0)),
                 {down.length, across.length},
                 down.window,
                 across.window,
                 spaced(job.result.from(y, x, 0)),
                 {down.results, across.results, job.box.channels}},
                packed, {finish.addend != nullptr ? &addend : nullptr, finish.low, finish.high});
    }
  }
}

void depthwise(const Sliding& job, const float* packed, const Finish& finish) {
  constexpr int64_t kFewestInPhase = 3;
  if (job.columns.dilation > 1 && job.rows.stride == 1 && job.columns.stride == 1 &&
      job.box.columns.size() >= kFewestInPhase * job.columns.dilation && job.rows.dilation <= job.input_extent.rows) {
    return depthwise_by_phases(job, packed, finish);
  }
  const auto is_3x3 = [&](int64_t stride) {
    return std::ranges::all_of(std::array{job.rows, job.columns}, [&](const Window& window) {
      return window.size == 3 && window.stride == stride && window.dilation == 1;
    });
  };
  if (is_3x3(1)) return depthwise_3x3<1>(job, packed, finish);
  if (is_3x3(2)) return depthwise_3x3<2>(job, packed, finish);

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
      kernel(strip, packed, finish);
    }
  }
}

// The kinds of pooling.

struct Summing {
  using Element = float;
  using Access = Part<>;
  static HWY_INLINE Vector identity() { return splat(0); }
  static HWY_INLINE Vector of(Vector a, Vector b) { return a + b; }
};

struct LargestFloat : Summing {
  static HWY_INLINE Vector identity() { return splat(-Finish::kInfinity); }
  static HWY_INLINE Vector of(Vector a, Vector b) { return max_or_nan(a, b); }
};

struct LargestByte {
  using Element = std::uint8_t;
  using Access = BytePart<>;
  static HWY_INLINE ByteVector identity() { return hn::Zero(Bytes()); }
  static HWY_INLINE ByteVector of(ByteVector a, ByteVector b) { return hn::Max(a, b); }
};

/// `kPixels` neighbouring results, whose windows have the same taps inside the image and lie `step` apart.
template <class Kind, int kPixels, class Element>
HWY_INLINE void pool_pixels(const Image& taps, const Extent& extent, int64_t step, Element* to, int64_t result_step) {
  for (int64_t channel = 0; channel < extent.channels; channel += hn::MaxLanes(hn::ScalableTag<Element>())) {
    const typename Kind::Access part(extent.channels - channel);
    decltype(Kind::identity()) totals[kPixels];
    TERCEL_UNROLL
    for (auto& total : totals) total = Kind::identity();
    for (int64_t y = 0; y < extent.rows; ++y) {
      for (int64_t x = 0; x < extent.columns; ++x) {
        const Element* from = taps.at<Element>(y, x, 0) + channel;
        TERCEL_UNROLL
        for (int i = 0; i < kPixels; ++i) totals[i] = Kind::of(totals[i], part.load(from + i * step));
      }
    }
    TERCEL_UNROLL
    for (int i = 0; i < kPixels; ++i) part.store(totals[i], to + i * result_step + channel);
  }
}

template <class Kind>
void pool_box(const Sliding& given) {
  constexpr int kPixels = 8;
  const Sliding job = given;
  const Box& box = job.box;
  const int64_t step = job.columns.stride * job.input.pixel_stride;
  // The results whose windows reach no padding.
  const int64_t room = job.input_extent.columns + job.columns.before - job.columns.extent();
  const Range inner =
      Range{ceil_div(job.columns.before, job.columns.stride), room < 0 ? 0 : room / job.columns.stride + 1}.within(
          box.columns);
  for (int64_t y = box.rows.begin; y < box.rows.end; ++y) {
    const Range rows = taps_inside(job.rows, y, job.input_extent.rows);
    const int64_t top = y * job.rows.stride - job.rows.before + rows.begin * job.rows.dilation;
    for (int64_t x = box.columns.begin; x < box.columns.end;) {
      const bool is_wide = x >= inner.begin && x < inner.end && inner.size() >= kPixels;
      if (is_wide) x = std::min(x, inner.end - kPixels);
      const Range columns =
          is_wide ? Range{0, job.columns.size} : taps_inside(job.columns, x, job.input_extent.columns);
      const int64_t left = x * job.columns.stride - job.columns.before + columns.begin * job.columns.dilation;
      const Image taps{job.input.data, job.input.offset(top, left, box.channels.begin),
                       job.input.row_stride * job.rows.dilation, job.input.pixel_stride * job.columns.dilation, 1};
      const Extent extent{rows.size(), columns.size(), box.channels.size()};
      auto* to = job.result.at<typename Kind::Element>(y, x, box.channels.begin);
      is_wide ? pool_pixels<Kind, kPixels>(taps, extent, step, to, job.result.pixel_stride)
              : pool_pixels<Kind, 1>(taps, extent, step, to, job.result.pixel_stride);
      x += is_wide ? kPixels : 1;
    }
  }
}

void pool(const Sliding& job, ReduceKind kind) {
  kind == ReduceKind::max ? pool_box<LargestFloat>(job) : pool_box<Summing>(job);
}

}  // namespace

void add_windows(Kernels& kernels) {
  kernels.depthwise = depthwise;
  kernels.pool = pool;
  kernels.max_pool_bytes = pool_box<LargestByte>;
}

}  // namespace tercel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
