// Products of integers: a tile of pixels by vectors of channels, summed in registers and stored as i32.

#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/kernels/dots.cpp"
#include <hwy/foreach_target.h>

#include "devices/cpu/kernels/dots-inl.h"
#include "devices/cpu/kernels/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::cpu::HWY_NAMESPACE {
namespace {

// Each pixel takes an address register, of which x86 has few.
constexpr int kMostPixels = kLanes > 1 ? 8 : 2;
constexpr int kMostVectors = kRegisters / 8;

/// Besides the sums, registers hold a step's rows of the panel and its words of one pixel.
template <class Dot>
constexpr int pixels_for(int vectors) {
  return std::min(kMostPixels, (kRegisters - Dot::kSpare - Dot::kWords * (1 + vectors)) / vectors);
}

/// How far a product has got.
struct Progress {
  RowWalk left;
  std::int32_t* sums;
  const char* upcoming;
  int64_t upcoming_step = 0;
};

template <class Dot>
HWY_INLINE IntVector repeated_word(const typename Dot::Element* from) {
  std::int32_t word = 0;
  std::memcpy(&word, from, sizeof(word));
  return Dot::left(hn::Set(Ints(), word));
}

template <class Dot, int kPixels, int kVectors>
void multiply_tiles(const IntegerProduct& job, const std::int32_t* start, Progress& shared, int64_t tiles) {
  using Element = typename Dot::Element;
  Progress progress = shared;
  const int64_t stride = job.sums_stride;
  for (; tiles > 0; --tiles) {
    const Element* left[kPixels];
    IntVector sums[kPixels][kVectors];
    progress.left.next(left);
    TERCEL_UNROLL
    for (int i = 0; i < kPixels * kVectors; ++i) sums[i / kVectors][i % kVectors] = load(start + i % kVectors * kLanes);
    // With weights that have to be fetched, the sums are seldom in the first-level cache either.
    if (progress.upcoming_step != 0) {
      const std::int32_t* row = progress.sums;
      for (int i = 0; i < kPixels; ++i, row += stride) {
        TERCEL_UNROLL
        for (int column = 0; column < kVectors * kLanes; column += 16) __builtin_prefetch(row + column);
      }
    }

    const std::int32_t* panel = job.panel;
    const Segment* segment = job.segments.data();
    do {
      const int64_t last = segment->offset + segment->length;
      int64_t k = segment->offset;
      do {
        __builtin_prefetch(progress.upcoming, 0, 2);
        progress.upcoming += progress.upcoming_step;
        IntVector w[Dot::kWords][kVectors];
        TERCEL_UNROLL
        for (int i = 0; i < Dot::kWords * kVectors; ++i, panel += kLanes)
          w[i / kVectors][i % kVectors] = Dot::right(load(panel));
        TERCEL_UNROLL
        for (int i = 0; i < kPixels; ++i) {
          const IntVector x = repeated_word<Dot>(left[i] + k);
          if constexpr (Dot::kWords == 1) {
            TERCEL_UNROLL
            for (int v = 0; v < kVectors; ++v) sums[i][v] = Dot::add(sums[i][v], x, w[0][v]);
          } else {
            const IntVector next = repeated_word<Dot>(left[i] + k + Dot::kDepth);
            TERCEL_UNROLL
            for (int v = 0; v < kVectors; ++v) sums[i][v] = Dot::add(sums[i][v], x, w[0][v], next, w[1][v]);
          }
        }
      } while ((k += Dot::kWords * Dot::kDepth) < last);
    } while (++segment != job.segments.data() + job.segments.size());

    TERCEL_UNROLL
    for (int i = 0; i < kPixels; ++i, progress.sums += stride) {
      asm("" : "+r"(progress.sums));
      TERCEL_UNROLL
      for (int v = 0; v < kVectors; ++v) store(sums[i][v], progress.sums + v * kLanes);
    }
  }
  shared = progress;
}

template <class Dot, int kPixels, int kVectors>
constexpr auto tile_kernel() -> decltype(&multiply_tiles<Dot, 1, 1>) {
  if constexpr (kPixels <= pixels_for<Dot>(kVectors)) return multiply_tiles<Dot, kPixels, kVectors>;
  return nullptr;
}

template <class Dot>
void multiply_words(const IntegerProduct& job) {
  static constexpr auto kKernels = []<int... kEntry>(std::integer_sequence<int, kEntry...>) {
    return std::array{tile_kernel<Dot, kEntry % kMostPixels + 1, kEntry / kMostPixels + 1>()...};
  }(std::make_integer_sequence<int, kMostVectors * kMostPixels>());
  const int vectors = static_cast<int>(job.width / kLanes);
  const auto* by_pixels = &kKernels[(vectors - 1) * kMostPixels];

  const hn::RebindToUnsigned<Ints> wrapping;
  alignas(64) std::int32_t start[kMostVectors * kLanes] = {};
  for (int64_t column = 0; column < job.width && job.start != nullptr; column += kLanes) {
    const auto factor = hn::Set(wrapping, static_cast<std::uint32_t>(job.start_factor));
    store(hn::BitCast(Ints(), hn::BitCast(wrapping, load(job.start + column)) * factor), start + column);
  }

  const Tiling tiling(job.pixels, pixels_for<Dot>(vectors));
  Progress progress{RowWalk(job.left), job.sums, reinterpret_cast<const char*>(job.panel)};
  if (!job.upcoming.empty()) {
    int64_t steps = 0;
    for (const Segment& segment : job.segments)
      steps += tiling.tiles * ceil_div(segment.length, Dot::kWords * Dot::kDepth);
    progress.upcoming = reinterpret_cast<const char*>(job.upcoming.data());
    progress.upcoming_step = prefetch_step(job.upcoming.size_bytes(), steps);
  }
  by_pixels[tiling.pixels - 1](job, start, progress, tiling.tiles - tiling.short_tiles);
  if (tiling.short_tiles > 0) by_pixels[tiling.pixels - 2](job, start, progress, tiling.short_tiles);
}

/// Stores a word for each of a vector's worth of places, which is all bytes or half as many.
template <class Element, class Tag>
HWY_INLINE void store_stacked(const hn::Vec<Tag> (&rows)[4 / sizeof(Element)], std::int32_t* words) {
  if constexpr (sizeof(Element) == 1) {
    hn::StoreInterleaved4(rows[0], rows[1], rows[2], rows[3], Tag(), reinterpret_cast<std::uint8_t*>(words));
  } else {
    const hn::Rebind<std::int16_t, Tag> halves;
    hn::StoreInterleaved2(hn::PromoteTo(halves, rows[0]), hn::PromoteTo(halves, rows[1]), halves,
                          reinterpret_cast<std::int16_t*>(words));
  }
}

template <class Element>
void stack_rows(const Stacking& given) {
  constexpr int kDepth = 4 / sizeof(Element);
  using Tag = hn::Rebind<std::uint8_t, hn::ScalableTag<Element>>;
  constexpr int64_t kStep = hn::MaxLanes(Tag());
  Stacking job = given;
  const auto is_dense = [&](int64_t stride) { return stride == job.channels; };
  if (std::all_of(job.pixel_strides.begin(), job.pixel_strides.begin() + kDepth, is_dense))
    job.channels *= std::exchange(job.pixels, 1);

  const int64_t whole = job.channels / kStep * kStep;
  const BytePart<Tag> rest(job.channels - whole);
  for (; job.pixels > 0; --job.pixels, job.words += job.channels) {
    hn::Vec<Tag> rows[kDepth];
    for (int64_t channel = 0; channel < whole; channel += kStep) {
      TERCEL_UNROLL
      for (int i = 0; i < kDepth; ++i) rows[i] = hn::LoadU(Tag(), job.rows[i] + channel);
      store_stacked<Element, Tag>(rows, job.words + channel);
    }
    if (whole < job.channels) {
      TERCEL_UNROLL
      for (int i = 0; i < kDepth; ++i) rows[i] = rest.load(job.rows[i] + whole);
      store_stacked<Element, Tag>(rows, job.words + whole);
    }
    TERCEL_UNROLL
    for (int i = 0; i < kDepth; ++i) job.rows[i] += job.pixel_strides[i];
  }
}

template <class Dot, int kPixels, int kRows>
void depthwise_tiles(const DepthwiseProduct& given, int64_t first, int64_t tiles) {
  const DepthwiseProduct job = given;
  for (; tiles > 0; --tiles, first += kPixels) {
    const std::int32_t* weights = job.weights;
    for (int64_t channel = 0; channel < job.extent.channels; channel += kLanes) {
      IntVector sums[kRows][kPixels];
      TERCEL_UNROLL
      for (int i = 0; i < kRows * kPixels; ++i) sums[i / kPixels][i % kPixels] = load(job.start + channel);
      const std::int32_t* corner = job.words + first * job.pixel_stride + channel;
      const int64_t* tap = job.taps.data();
      do {
        IntVector w[kRows];
        TERCEL_UNROLL
        for (int y = 0; y < kRows; ++y, weights += kLanes) w[y] = Dot::right(load(weights));
        const std::int32_t* from = corner + *tap;
        TERCEL_UNROLL
        for (int i = 0; i < kPixels; ++i, from += job.pixel_stride) {
          const IntVector x = Dot::left(load(from));
          TERCEL_UNROLL
          for (int y = 0; y < kRows; ++y) sums[y][i] = Dot::add(sums[y][i], x, w[y]);
        }
      } while (++tap != job.taps.data() + job.taps.size());
      TERCEL_UNROLL
      for (int y = 0; y < kRows; ++y) {
        auto* to = job.sums.at<std::int32_t>(y, first, channel);
        TERCEL_UNROLL
        for (int i = 0; i < kPixels; ++i, to += job.sums.pixel_stride) {
          asm("" : "+r"(to));
          store(sums[y][i], to);
        }
      }
    }
  }
}

template <class Dot, int kRows>
void depthwise_rows(const DepthwiseProduct& job) {
  static constexpr auto kKernels = []<int... kEntry>(std::integer_sequence<int, kEntry...>) {
    return std::array{depthwise_tiles<Dot, kEntry + 1, kRows>...};
  }(std::make_integer_sequence<int, pixels_for<Dot>(kRows)>());
  const Tiling tiling(job.extent.columns, std::ssize(kKernels));
  const int64_t long_tiles = tiling.tiles - tiling.short_tiles;
  kKernels[tiling.pixels - 1](job, 0, long_tiles);
  if (tiling.short_tiles > 0) kKernels[tiling.pixels - 2](job, long_tiles * tiling.pixels, tiling.short_tiles);
}

template <class Dot>
void depthwise_words(const DepthwiseProduct& job) {
  job.extent.rows == 1 ? depthwise_rows<Dot, 1>(job) : depthwise_rows<Dot, 2>(job);
}

template <class Dot>
DotKernels kernels_of() {
  if constexpr (std::is_void_v<Dot>) {
    return {};
  } else if constexpr (Dot::kWords > 1) {
    return {Dot::kDepth, Dot::kLeftOffset, Dot::kCost, kMostVectors, multiply_words<Dot>};
  } else {
    return {Dot::kDepth,         Dot::kLeftOffset,    Dot::kCost,
            kMostVectors,        multiply_words<Dot>, stack_rows<typename Dot::Element>,
            depthwise_words<Dot>};
  }
}

}  // namespace

void add_dots(Kernels& kernels, bool has_dot_products) {
  IntegerKernels& integers = kernels.integers;
  if (has_dot_products) {
    integers.bytes = kernels_of<BytesWithDots>();
    integers.halves = kernels_of<HalvesWithDots>();
    return;
  }
  integers.bytes = kernels_of<BytesWithoutDots>();
  integers.bounded_bytes = kernels_of<BoundedBytes>();
  integers.halves = kernels_of<HalvesWithoutDots>();
}

}  // namespace tercel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
