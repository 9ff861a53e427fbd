// Products that leave out the zeros of the left matrix: one pixel at a time, by many vectors of channels. With
// fewer channels it takes two pixels, and leaves out the zeros that they share.

#include <bit>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/kernels/skipping.cpp"
#include <hwy/foreach_target.h>

#include "devices/cpu/kernels/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::cpu::HWY_NAMESPACE {
namespace {

// Eight sums hide the latency of two multipliers.
constexpr int kLeastPanels = 8 / kPanelVectors;
constexpr int kMostPanels = kRegisters == 16 ? 6 : kLeastPanels;
constexpr int64_t kChunk = 64;
constexpr int kPanelWidth = kPanelVectors * kLanes;

HWY_INLINE std::uint64_t marks_of(Vector x) {
  const auto is_zero = x == splat(0);
  std::uint8_t bytes[8] = {};
  hn::StoreMaskBits(Floats(), hn::Not(is_zero), bytes);
  return bytes[0] | (kLanes > 8 ? bytes[1] << 8 : 0);
}

/// The last of an odd number of pixels is taken twice.
template <int kPixels>
HWY_INLINE void next_rows(RowWalk& walk, int64_t left, const float* (&rows)[kPixels]) {
  TERCEL_UNROLL
  for (int i = 0; i < kPixels; ++i) rows[i] = i == 0 || i < left ? walk.next() : rows[0];
}

template <int kPixels>
int64_t mark_rows(const LeftRows& left, std::span<const Segment> chunks, int64_t pixels, std::uint64_t* marks) {
  const int64_t tiles = ceil_div(pixels, kPixels);
  int64_t count = 0;
  RowWalk walk(left);
  for (int64_t tile = 0; tile < tiles; ++tile) {
    const float* rows[kPixels];
    next_rows(walk, pixels - tile * kPixels, rows);
    const auto marks_at = [&](const auto& access, int64_t k) TERCEL_INLINE {
      return marks_of(kPixels == 1 ? access.load(rows[0] + k)
                                   : hn::Or(access.load(rows[0] + k), access.load(rows[kPixels - 1] + k)));
    };
    std::uint64_t* to = marks + tile;
    for (const auto [offset, length] : chunks) {
      std::uint64_t bits = 0;
      int64_t k = 0;
      if (length == kChunk) {
        TERCEL_UNROLL
        for (; k < kChunk; k += kLanes) bits |= marks_at(Whole(), offset + k) << k;
      }
      for (; k < length; k += kLanes) bits |= marks_at(Part(length - k), offset + k) << k;
      count += std::popcount(bits);
      *std::exchange(to, to + tiles) = bits;
    }
  }
  return count * kPixels;
}

int64_t mark(const LeftRows& left, std::span<const Segment> chunks, int64_t pixels, int64_t panels,
             std::uint64_t* marks) {
  return panels < kLeastPanels ? mark_rows<2>(left, chunks, pixels, marks) : mark_rows<1>(left, chunks, pixels, marks);
}

template <int kVectors>
HWY_INLINE void load_row(Vector (&sums)[kVectors], const float* from) {
  TERCEL_UNROLL
  for (int v = 0; v < kVectors; ++v) sums[v] = load(from + v * kLanes);
}

template <int kVectors>
HWY_INLINE void finish_pixel(Vector (&sums)[kVectors], const Product& job, int64_t pixel) {
  if (job.addend != nullptr) {
    TERCEL_UNROLL
    for (int v = 0; v < kVectors; ++v) sums[v] = sums[v] + load(job.addend + pixel * job.addend_stride + v * kLanes);
  }
  TERCEL_UNROLL
  for (int v = 0; v < kVectors; ++v)
    store(clamped(sums[v], splat(job.low), splat(job.high)), job.result + pixel * job.result_stride + v * kLanes);
}

template <int kPanels, int kPixels>
void multiply_marked(const SkippingProduct& given) {
  constexpr int kVectors = kPanels * kPanelVectors;
  constexpr int64_t kWidth = kVectors * kLanes;
  constexpr int64_t kLine = 16;
  const SkippingProduct job = given;
  const int64_t lines =
      ceil_div(std::ssize(job.upcoming), kLine * ceil_div(job.pixels, kPixels) * std::ssize(job.segments));
  const float* upcoming = job.upcoming.data();
  const std::uint64_t* marks = job.marks;
  const float* panel = job.panel;

  for (const Segment& chunk : job.segments) {
    const bool is_first = &chunk == &job.segments.front();
    const bool is_last = &chunk == &job.segments.back();
    const float* start = is_first ? job.start : job.sums;
    const int64_t start_stride = is_first ? job.start_stride : kWidth;
    RowWalk walk(job.left);
    for (int64_t pixel = 0; pixel < job.pixels; pixel += kPixels) {
      for (int64_t line = 0; line < lines; ++line, upcoming += kLine) {
        TERCEL_UNROLL
        for (int p = 0; p < kPanels; ++p) __builtin_prefetch(upcoming + p * job.panel_stride, 0, 2);
      }
      if (is_last) {
        TERCEL_UNROLL
        for (int64_t i = 0; i < kPixels * kWidth; i += kLine) {
          const int64_t next = pixel + kPixels + i / kWidth;
          if (job.addend != nullptr) __builtin_prefetch(job.addend + next * job.addend_stride + i % kWidth);
          __builtin_prefetch(job.result + next * job.result_stride + i % kWidth);
        }
      }

      const float* rows[kPixels];
      next_rows(walk, job.pixels - pixel, rows);
      Vector sums[kPixels][kVectors];
      TERCEL_UNROLL
      for (int i = 0; i < kPixels; ++i) {
        rows[i] += chunk.offset;
        asm("" : "+r"(rows[i]));
        load_row(sums[i], start + (i == 0 ? pixel : std::min(pixel + i, job.pixels - 1)) * start_stride);
      }
      for (std::uint64_t bits = *marks++; bits != 0; bits &= bits - 1) {
        const int64_t k = std::countr_zero(bits);
        Vector x[kPixels];
        TERCEL_UNROLL
        for (int i = 0; i < kPixels; ++i) x[i] = load_repeated(rows[i] + k);
        const float* weights = panel + k * kPanelWidth;
        TERCEL_UNROLL
        for (int p = 0; p < kPanels; ++p, weights += job.panel_stride) {
          // Intel's cores split an instruction that has an index.
          asm("" : "+r"(weights));
          TERCEL_UNROLL
          for (int v = 0; v < kPanelVectors; ++v) {
            Vector w = load(weights + v * kLanes);
#if HWY_TARGET <= HWY_AVX2
            // Otherwise it is loaded for each pixel.
            if constexpr (kPixels > 1) asm("" : "+v"(w.raw));
#endif
            TERCEL_UNROLL
            for (int i = 0; i < kPixels; ++i)
              sums[i][p * kPanelVectors + v] = hn::MulAdd(x[i], w, sums[i][p * kPanelVectors + v]);
          }
        }
      }
      TERCEL_UNROLL
      for (int i = 0; i < kPixels; ++i) {
        if (i > 0 && pixel + i == job.pixels) break;
        if (is_last) {
          finish_pixel(sums[i], job, pixel + i);
        } else {
          TERCEL_UNROLL
          for (int v = 0; v < kVectors; ++v) store(sums[i][v], job.sums + (pixel + i) * kWidth + v * kLanes);
        }
      }
    }
    panel += chunk.length * kPanelWidth;
  }
}

template <int kPanels = kMostPanels>
void multiply_skipping(const SkippingProduct& job) {
  if constexpr (kPanels > kLeastPanels) {
    if (job.width < kPanels * kPanelWidth) return multiply_skipping<kPanels - 1>(job);
  } else if (job.width < kPanels * kPanelWidth) {
    return multiply_marked<kLeastPanels / 2, 2>(job);
  }
  multiply_marked<kPanels, 1>(job);
}

}  // namespace

void add_skipping(Kernels& kernels) {
  // Every product loads a vector. Of the targets, only x86's load as quickly as they multiply.
  constexpr double kCost = HWY_TARGET <= HWY_AVX3 ? 1.5 : HWY_TARGET == HWY_AVX2 ? 1.2 : 4;
  kernels.skipping = {kChunk, kLeastPanels,       kMostPanels, kCost, HWY_TARGET <= HWY_AVX2 ? 1.05 : kCost,
                      mark,   multiply_skipping<>};
}

}  // namespace tercel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
