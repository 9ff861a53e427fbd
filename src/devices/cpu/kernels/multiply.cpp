// The matrix products behind every dense convolution: a tile of pixels by vectors of channels, summed in registers.

#include <utility>

#include "base/processor.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/kernels/multiply.cpp"
#include <hwy/foreach_target.h>

#include "devices/cpu/kernels/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::cpu::HWY_NAMESPACE {
namespace {

// A panel may end in half a vector, since many networks have 24 or 40 channels.
constexpr int kGrain = kLanes >= 8 ? kLanes / 2 : kLanes;
using Halves = hn::CappedTag<float, kGrain>;

// Each pixel takes an address register, of which x86 has few.
constexpr int kMaxPixels = 8;

template <class Tag>
HWY_INLINE hn::Vec<Tag> narrowed(Vector vector) {
#if HWY_TARGET <= HWY_AVX2
  if constexpr (!std::is_same_v<hn::Vec<Tag>, Vector>) {
    return hn::LowerHalf(vector);
  } else
#endif
  {
    return vector;
  }
}

/// One row of a panel or of a tile, in registers.
template <int kWidth>
struct Row {
  static constexpr int kWhole = (kWidth - 1) / kLanes;
  static constexpr int kLast = kWhole * kLanes;
  using LastTag = std::conditional_t<kWidth % kLanes == 0, Floats, Halves>;
  using End = Part<LastTag>;

  // GCC compiles an implicit constructor without the target's features, and then cannot inline NEON's own into it.
  HWY_INLINE Row() = default;

  static HWY_INLINE Row all(Vector vector) {
    Row row;
    TERCEL_UNROLL
    for (int v = 0; v < kWhole; ++v) row.whole[v] = vector;
    row.last = narrowed<LastTag>(vector);
    return row;
  }

  static HWY_INLINE Row of(const float* from) { return with_last(from, hn::LoadU(LastTag(), from + kLast)); }
  static HWY_INLINE Row of(const float* from, const End& end) { return with_last(from, end.load(from + kLast)); }

  static HWY_INLINE Row with_last(const float* from, hn::Vec<LastTag> last) {
    Row row;
    TERCEL_UNROLL
    for (int v = 0; v < kWhole; ++v) row.whole[v] = load(from + v * kLanes);
    row.last = last;
    return row;
  }

  /// Makes each vector `function` of itself and of the others' vectors in its place.
  template <class Function, class... Rows>
  HWY_INLINE void update(const Function& function, const Rows&... others) {
    TERCEL_UNROLL
    for (int v = 0; v < kWhole; ++v) whole[v] = function(whole[v], others.whole[v]...);
    last = function(last, others.last...);
  }

  HWY_INLINE void write(float* to, const End& end) const {
    TERCEL_UNROLL
    for (int v = 0; v < kWhole; ++v) store(whole[v], to + v * kLanes);
    end.store(last, to + kLast);
  }

  Vector whole[std::max(kWhole, 1)];
  hn::Vec<LastTag> last;
};

template <int kWidth>
HWY_INLINE Row<kWidth> repeated(const float* element) {
  // For a single vector, AVX-512's arithmetic loads the element itself.
  return Row<kWidth>::all(kWidth <= kLanes && HWY_TARGET <= HWY_AVX3 ? splat(*element) : load_repeated(element));
}

#define TERCEL_FORMULA(parameters, result) [] parameters TERCEL_INLINE { return result; }

/// Calls `body(i, row)` for each of a tile's rows in a matrix.
template <int kPixels, class Float, class Body>
HWY_INLINE void for_each_row(Float* matrix, int64_t stride, int64_t pixel, const Body& body) {
  Float* row = matrix + pixel * stride;
  TERCEL_UNROLL
  for (int i = 0; i < kPixels; ++i, row += stride) {
    // Otherwise the compiler keeps a pointer to each row of each matrix from tile to tile, on the stack.
    asm("" : "+r"(row));
    body(i, row);
  }
}

template <int kPixels, int kWidth>
HWY_INLINE void prefetch_tile(const float* matrix, int64_t stride, int64_t pixel) {
  for_each_row<kPixels>(matrix, stride, pixel, [](int /*i*/, const float* row) TERCEL_INLINE {
    TERCEL_UNROLL
    for (int channel = 0; channel < kWidth; channel += 16) __builtin_prefetch(row + channel);
  });
}

/// How far a product has got.
struct Cursor {
  RowWalk left;
  int64_t pixel = 0;
  const char* upcoming;
  int64_t upcoming_step = 0;
};

/// Calls `step(k)` for every `kStep`th place of the segments at which there are that many, and fetches ahead meanwhile.
template <int kStep, bool kFetches, class Step>
HWY_INLINE void for_each_step(const Product& job, Cursor& cursor, const Step& step) {
  for (const Segment& segment : job.segments) {
    const int64_t last = segment.offset + segment.length / kStep * kStep;
    int64_t k = segment.offset;
    do {
      if constexpr (kFetches) {
        __builtin_prefetch(cursor.upcoming, 0, 2);
        cursor.upcoming += cursor.upcoming_step;
      }
      step(k);
    } while ((k += kStep) != last);
  }
}

/// One multiplication for each term.
struct Plain {
  static constexpr int kBestVectors = kPanelVectors;
  static constexpr int kMaxVectors = std::max(kBestVectors, 3);

  /// Besides the sums, registers hold one row of the panel and one element of the left matrix.
  static constexpr int64_t pixels_for(int64_t width) { return (kRegisters - 1) / ceil_div(width, kLanes) - 1; }

  template <int kPixels, int kWidth, class End>
  static HWY_INLINE void begin(Row<kWidth> (&sums)[kPixels], const Product& job, int64_t pixel, const End& end) {
    if (job.start_stride != 0) {
      return for_each_row<kPixels>(job.start, job.start_stride, pixel,
                                   [&](int i, const float* row) TERCEL_INLINE { sums[i] = Row<kWidth>::of(row, end); });
    }
    const auto bias = job.start != nullptr ? Row<kWidth>::of(job.start, end) : Row<kWidth>::all(splat(0));
    TERCEL_UNROLL
    for (auto& sum : sums) sum = bias;
  }

  template <int kPixels>
  static HWY_INLINE void find_rows(const float* (&left)[kPixels], const Product& /*job*/, Cursor& cursor) {
    cursor.left.next(left);
  }

  template <int kPixels, int kWidth>
  static HWY_INLINE void step(Row<kWidth> (&sums)[kPixels], const float* const (&left)[kPixels], int64_t k,
                              const float* panel) {
    const auto weights = Row<kWidth>::of(panel);
    TERCEL_UNROLL
    for (int i = 0; i < kPixels; ++i) {
      sums[i].update(TERCEL_FORMULA((auto sum, auto x, auto w), hn::MulAdd(x, w, sum)), repeated<kWidth>(left[i] + k),
                     weights);
    }
  }

  template <int kPixels, int kWidth, class End>
  static HWY_INLINE void sum(Row<kWidth> (&sums)[kPixels], const float* const (&left)[kPixels], const Product& job,
                             Cursor& cursor, const End& end) {
    begin(sums, job, cursor.pixel, end);
    const float* panel = job.panel;
    // A tile of one vector has no load to spare for fetching.
    for_each_step<1, (kWidth > kLanes)>(job, cursor, [&](int64_t k) TERCEL_INLINE {
      // One pixel takes its weights as quickly as they can come.
      if constexpr (kPixels == 1) prefetch_tile<1, kWidth>(panel, 512, 1);
      step(sums, left, k, panel);
      panel += kWidth;
    });
  }
};

#if HWY_TARGET <= HWY_AVX2
/// Two terms of each output side by side, which fills the vectors of a narrow panel, and halves the loads.
struct Folded : Plain {
  static constexpr int64_t pixels_for(int64_t width) { return folds(width) ? Plain::pixels_for(2 * width) : 0; }

  /// Wider tiles would have too few pixels.
  static constexpr bool folds(int64_t width) {
    return width <= kLanes || (width % kLanes != 0 && Plain::pixels_for(2 * width) >= 4);
  }

  static HWY_INLINE Vector repeated_pair(const float* pair) {
    std::int64_t bits = 0;
    std::memcpy(&bits, pair, sizeof(bits));
    return hn::BitCast(Floats(), hn::Set(hn::Repartition<std::int64_t, Floats>(), bits));
  }

  /// Adds each two neighbours.
  template <int kWidth>
  static HWY_INLINE Row<kWidth> folded(const Row<2 * kWidth>& halves) {
    const auto fold = [&](int v) TERCEL_INLINE {
      const Vector low = 2 * v < halves.kWhole ? halves.whole[2 * v] : halves.last;
      const Vector high = 2 * v + 1 < halves.kWhole ? halves.whole[2 * v + 1] : halves.last;
      return hn::ConcatEven(Floats(), high, low) + hn::ConcatOdd(Floats(), high, low);
    };
    Row<kWidth> row;
    TERCEL_UNROLL
    for (int v = 0; v < row.kWhole; ++v) row.whole[v] = fold(v);
    row.last = narrowed<typename Row<kWidth>::LastTag>(fold(row.kWhole));
    return row;
  }

  template <int kPixels, int kWidth, class End>
  static HWY_INLINE void sum(Row<kWidth> (&sums)[kPixels], const float* const (&left)[kPixels], const Product& job,
                             Cursor& cursor, const End& end) {
    Row<2 * kWidth> halves[kPixels];
    TERCEL_UNROLL
    for (auto& row : halves) row = row.all(splat(0));
    const float* panel = job.panel;
    for_each_step<2, (kWidth > kLanes)>(job, cursor, [&](int64_t k) TERCEL_INLINE {
      const auto weights = Row<2 * kWidth>::of(panel);
      TERCEL_UNROLL
      for (int i = 0; i < kPixels; ++i) {
        halves[i].update(TERCEL_FORMULA((auto sum, auto x, auto w), hn::MulAdd(x, w, sum)),
                         weights.all(repeated_pair(left[i] + k)), weights);
      }
      panel += 2 * kWidth;
    });
    const auto bias =
        job.start != nullptr && job.start_stride == 0 ? Row<kWidth>::of(job.start, end) : Row<kWidth>::all(splat(0));
    TERCEL_UNROLL
    for (int i = 0; i < kPixels; ++i) {
      sums[i] = folded<kWidth>(halves[i]);
      sums[i].update(TERCEL_FORMULA((auto a, auto b), a + b), bias);
    }
    if (job.segments[0].length % 2 == 0) return;
    for (const Segment& segment : job.segments) {
      step(sums, left, segment.offset + segment.length - 1, panel);
      panel += kWidth;
    }
  }
};
#endif

/// Two multiplications and two additions for three terms.
struct Paired {
  static constexpr int kBestVectors = 2;
  static constexpr int kMaxVectors = kRegisters / 16 + 1;

  /// Besides the sums, registers hold two rows of the panel, two elements, and the two factors of a pair.
  static constexpr int64_t pixels_for(int64_t width) { return (kRegisters - 4) / ceil_div(width, kLanes) - 2; }

  template <int kPixels, int kWidth>
  static HWY_INLINE void step(Row<kWidth> (&sums)[kPixels], const float* const (&left)[kPixels], int64_t k,
                              const float* panel) {
    const auto first = Row<kWidth>::of(panel);
    const auto second = Row<kWidth>::of(panel + kWidth);
    TERCEL_UNROLL
    for (int i = 0; i < kPixels; ++i) {
      sums[i].update(TERCEL_FORMULA((auto sum, auto x0, auto x1, auto w0, auto w1), hn::MulAdd(x0 + w1, x1 + w0, sum)),
                     repeated<kWidth>(left[i] + k), repeated<kWidth>(left[i] + k + kLanes), first, second);
    }
    Plain::step(sums, left, k + 2 * kLanes, panel + 2 * kWidth);
  }

  template <int kPixels, int kWidth, class End>
  static HWY_INLINE void sum(Row<kWidth> (&sums)[kPixels], const float* const (&left)[kPixels], const Product& job,
                             Cursor& cursor, const End& end) {
    const int64_t pixel = cursor.pixel;
    const auto offsets = Row<kWidth>::of(job.panel);
    TERCEL_UNROLL
    for (int i = 0; i < kPixels; ++i) {
      sums[i] = repeated<kWidth>(job.row_offsets + pixel + i);
      sums[i].update(TERCEL_FORMULA((auto a, auto b), a + b), offsets);
    }
    const float* panel = job.panel + kWidth;
    for_each_step<1, (kWidth > kLanes)>(job, cursor, [&](int64_t k) TERCEL_INLINE {
      step(sums, left, k, panel);
      panel += 3 * kWidth;
    });
    const auto column_sizes = Row<kWidth>::of(job.column_sizes);
    for_each_row<kPixels>(job.start, job.start_stride, pixel, [&](int i, const float* start) TERCEL_INLINE {
      sums[i].update(TERCEL_FORMULA((auto sum, auto row, auto column, auto base), hn::MulAdd(sum * column, row, base)),
                     repeated<kWidth>(job.row_sizes + pixel + i), column_sizes, Row<kWidth>::of(start, end));
    });
  }

  template <int kPixels>
  static HWY_INLINE void find_rows(const float* (&left)[kPixels], const Product& job, Cursor& cursor) {
    constexpr int64_t kStride = PairedKernels::row_stride(kLanes);
    TERCEL_UNROLL
    for (int i = 0; i < kPixels; ++i)
      left[i] = static_cast<const float*>(job.left.first) + (cursor.pixel + i) * kStride;
  }
};

template <int kPixels, int kWidth, class End>
HWY_INLINE void finish(Row<kWidth> (&sums)[kPixels], const Product& job, int64_t pixel, const End& end) {
  if (job.addend != nullptr) {
    for_each_row<kPixels>(job.addend, job.addend_stride, pixel, [&](int i, const float* row) TERCEL_INLINE {
      sums[i].update(TERCEL_FORMULA((auto a, auto b), a + b), Row<kWidth>::of(row, end));
    });
  }
  if (job.low != -Finish::kInfinity) {
    TERCEL_UNROLL
    for (auto& sum : sums)
      sum.update(TERCEL_FORMULA((auto x, auto low), at_least(x, low)), Row<kWidth>::all(splat(job.low)));
  }
  if (job.high != Finish::kInfinity) {
    TERCEL_UNROLL
    for (auto& sum : sums)
      sum.update(TERCEL_FORMULA((auto x, auto high), at_most(x, high)), Row<kWidth>::all(splat(job.high)));
  }
  for_each_row<kPixels>(job.result, job.result_stride, pixel,
                        [&](int i, float* row) TERCEL_INLINE { sums[i].write(row, end); });
}

#undef TERCEL_FORMULA

template <class Method, int kPixels, int kWidth>
void multiply_tiles(const Product& given, Cursor& shared_cursor, int64_t tiles) {
  // Copies, which the compiler knows that no store can change.
  const Product job = given;
  Cursor cursor = shared_cursor;
  const typename Row<kWidth>::End end(job.width - Row<kWidth>::kLast);

  for (; tiles > 0; --tiles, cursor.pixel += kPixels) {
    const float* left[kPixels];
    Method::find_rows(left, job, cursor);

    // They have the time of a whole tile to arrive.
    if (job.addend != nullptr) prefetch_tile<kPixels, kWidth>(job.addend, job.addend_stride, cursor.pixel);
    prefetch_tile<kPixels, kWidth>(job.result, job.result_stride, cursor.pixel);

    Row<kWidth> sums[kPixels];
    Method::sum(sums, left, job, cursor, end);
    finish(sums, job, cursor.pixel, end);
  }
  shared_cursor = cursor;
}

using TileKernel = void (*)(const Product&, Cursor&, int64_t);

template <class Method>
constexpr int64_t most_pixels(int64_t width) {
  return std::min<int64_t>(kMaxPixels, Method::pixels_for(width));
}

template <class Method, int kPixels, int kWidth>
constexpr TileKernel tile_kernel() {
  if constexpr (kPixels <= most_pixels<Method>(kWidth)) return multiply_tiles<Method, kPixels, kWidth>;
  return nullptr;
}

/// Entry (grains - 1) * kMaxPixels + pixels - 1.
template <class Method, int... kEntry>
constexpr std::array<TileKernel, sizeof...(kEntry)> tile_kernels(std::integer_sequence<int, kEntry...> /*entries*/) {
  return {tile_kernel<Method, kEntry % kMaxPixels + 1, (kEntry / kMaxPixels + 1) * kGrain>()...};
}

template <class Method>
void multiply(const Product& job) {
  static constexpr auto kKernels =
      tile_kernels<Method>(std::make_integer_sequence<int, Method::kMaxVectors * kLanes / kGrain * kMaxPixels>());
  const TileKernel* by_pixels = &kKernels[(ceil_div(job.width, kGrain) - 1) * kMaxPixels];

  const auto [tiles, pixels, short_tiles] = Tiling(job.pixels, most_pixels<Method>(job.width));
  Cursor cursor{.left = RowWalk(job.left), .upcoming = reinterpret_cast<const char*>(job.panel)};
  if (!job.upcoming.empty()) {
    int64_t steps = 0;
    for (const Segment& segment : job.segments) steps += tiles * segment.length;
    cursor.upcoming = reinterpret_cast<const char*>(job.upcoming.data());
    cursor.upcoming_step = prefetch_step(job.upcoming.size_bytes(), steps);
  }
  by_pixels[pixels - 1](job, cursor, tiles - short_tiles);
  if (short_tiles > 0) by_pixels[pixels - 2](job, cursor, short_tiles);
}

template <class Method>
constexpr ProductKernel kKernelOf{multiply<Method>, Method::kBestVectors, Method::kMaxVectors};

}  // namespace

void add_multiply(Kernels& kernels) {
  kernels.plain = kKernelOf<Plain>;
#if HWY_TARGET <= HWY_AVX2
  kernels.folded = {multiply<Folded>, [](int64_t width) { return Folded::folds(width); }};
#endif
  // Two thirds at best. With 16 registers the tile is so small that its loads crowd out the arithmetic.
  kernels.paired = {kKernelOf<Paired>, has_spare_adders() && kRegisters == 32 ? 0.72 : 4.0 / 3};
}

}  // namespace tercel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
