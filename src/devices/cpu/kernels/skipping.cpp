// Products that leave out the zeros of the left matrix: one pixel at a time, by many vectors of channels.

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
constexpr int kPanelWidth = kPanelVectors * kLanes;

HWY_INLINE std::uint64_t marks_of(Vector x) {
  const auto is_zero = x == splat(0);
  std::uint8_t bytes[8] = {};
  hn::StoreMaskBits(Floats(), hn::Not(is_zero), bytes);
  return bytes[0] | (kLanes > 8 ? bytes[1] << 8 : 0);
}

int64_t mark(const LeftRows& left, std::span<const Segment> chunks, int64_t pixels, std::uint64_t* marks) {
  int64_t count = 0;
  RowWalk walk(left);
  for (int64_t pixel = 0; pixel < pixels; ++pixel) {
    const float* row = walk.next();
    std::uint64_t* to = marks + pixel;
    for (const auto [offset, length] : chunks) {
      std::uint64_t bits = 0;
      int64_t k = 0;
      for (; k + kLanes <= length; k += kLanes) bits |= marks_of(load(row + offset + k)) << k;
      if (k < length) bits |= marks_of(Part(length - k).load(row + offset + k)) << k;
      count += std::popcount(bits);
      *std::exchange(to, to + pixels) = bits;
    }
  }
  return count;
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

template <int kPanels>
void multiply_marked(const SkippingProduct& given) {
  constexpr int kVectors = kPanels * kPanelVectors;
  constexpr int64_t kWidth = kVectors * kLanes;
  constexpr int64_t kLine = 16;
  const SkippingProduct job = given;
  const int64_t lines = ceil_div(std::ssize(job.upcoming), kLine * job.pixels * std::ssize(job.segments));
  const float* upcoming = job.upcoming.data();
  const std::uint64_t* marks = job.marks;
  const float* panel = job.panel;

  for (const Segment& chunk : job.segments) {
    const bool is_first = &chunk == &job.segments.front();
    const bool is_last = &chunk == &job.segments.back();
    const float* start = is_first ? job.start : job.sums;
    const int64_t start_stride = is_first ? job.start_stride : kWidth;
    RowWalk walk(job.left);
    for (int64_t pixel = 0; pixel < job.pixels; ++pixel) {
      for (int64_t line = 0; line < lines; ++line, upcoming += kLine) {
        TERCEL_UNROLL
        for (int p = 0; p < kPanels; ++p) __builtin_prefetch(upcoming + p * job.panel_stride, 0, 2);
      }
      if (is_last) {
        TERCEL_UNROLL
        for (int64_t channel = 0; channel < kWidth; channel += kLine) {
          if (job.addend != nullptr) __builtin_prefetch(job.addend + (pixel + 1) * job.addend_stride + channel);
          __builtin_prefetch(job.result + (pixel + 1) * job.result_stride + channel);
        }
      }

      const float* row = walk.next() + chunk.offset;
      asm("" : "+r"(row));
      Vector sums[kVectors];
      load_row(sums, start + pixel * start_stride);
      for (std::uint64_t bits = *marks++; bits != 0; bits &= bits - 1) {
        const int64_t k = std::countr_zero(bits);
        const Vector x = load_repeated(row + k);
        const float* weights = panel + k * kPanelWidth;
        TERCEL_UNROLL
        for (int p = 0; p < kPanels; ++p, weights += job.panel_stride) {
          // Intel's cores split an instruction that has an index.
          asm("" : "+r"(weights));
          TERCEL_UNROLL
          for (int v = 0; v < kPanelVectors; ++v)
            sums[p * kPanelVectors + v] = hn::MulAdd(x, load(weights + v * kLanes), sums[p * kPanelVectors + v]);
        }
      }
      if (is_last) {
        finish_pixel(sums, job, pixel);
      } else {
        TERCEL_UNROLL
        for (int v = 0; v < kVectors; ++v) store(sums[v], job.sums + pixel * kWidth + v * kLanes);
      }
    }
    panel += chunk.length * kPanelWidth;
  }
}

template <int kPanels = kMostPanels>
void multiply_skipping(const SkippingProduct& job) {
  if constexpr (kPanels > kLeastPanels) {
    if (job.width < kPanels * kPanelWidth) return multiply_skipping<kPanels - 1>(job);
  }
  multiply_marked<kPanels>(job);
}

}  // namespace

void add_skipping(Kernels& kernels) {
  // Every product loads a vector. Of the targets, only x86's load as quickly as they multiply.
  constexpr double kCost = HWY_TARGET <= HWY_AVX3 ? 1.5 : HWY_TARGET == HWY_AVX2 ? 1.2 : 4;
  kernels.skipping = {64, kLeastPanels, kMostPanels, kCost, mark, multiply_skipping<>};
}

}  // namespace tercel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
