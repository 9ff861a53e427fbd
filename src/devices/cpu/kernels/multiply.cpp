// The matrix product behind every dense convolution: a tile of pixels by vectors of channels, summed in registers.

#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/kernels/multiply.cpp"
#include <hwy/foreach_target.h>

#include "devices/cpu/kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::cpu::HWY_NAMESPACE {
namespace {

// A panel may end in half a vector, since many networks have 24 or 40 channels.
constexpr int kGrain = kLanes >= 8 ? kLanes / 2 : kLanes;
using Halves = hn::CappedTag<float, kGrain>;

// Four vectors by six pixels load the least for each product that 32 registers allow, and two by six for 16.
constexpr int kBestVectors = kRegisters / 8;
constexpr int kMaxVectors = std::max(kBestVectors, 3);
constexpr int kMaxGrains = kMaxVectors * kLanes / kGrain;

// Each pixel takes an address register, of which x86 has few.
constexpr int kMaxPixels = 8;

/// Besides the sums, registers hold one row of the panel and one element of the left matrix.
constexpr int pixels_for(int vectors) { return std::min(kMaxPixels, (kRegisters - 1 - vectors) / vectors); }

/// How far a product has got.
struct Cursor {
  int64_t pixel = 0;
  int64_t left = 0;
  int64_t left_of_run;
  const char* upcoming;
  int64_t upcoming_step;
};

/// The sums of one column of vectors in a tile.
template <int kPixels, class Tag>
struct Column {
  using V = hn::Vec<Tag>;

  // GCC compiles an implicit constructor without the target's features, and then cannot inline NEON's own into it.
  HWY_INLINE Column() = default;

  template <class Access>
  HWY_INLINE void start(const Product& job, int64_t pixel, int channel, const Access& access) {
    if (job.start_stride == 0) {
      const V bias = job.start != nullptr ? access.load(job.start + channel) : hn::Zero(Tag());
      TERCEL_UNROLL
      for (V& sum : sums) sum = bias;
      return;
    }
    const float* from = job.start + pixel * job.start_stride + channel;
    TERCEL_UNROLL
    for (int i = 0; i < kPixels; ++i) sums[i] = access.load(from + i * job.start_stride);
  }

  template <class Access>
  HWY_INLINE void finish(const Product& job, int64_t pixel, int channel, const Access& access) {
    if (job.addend != nullptr) {
      const float* from = job.addend + pixel * job.addend_stride + channel;
      TERCEL_UNROLL
      for (int i = 0; i < kPixels; ++i) sums[i] = sums[i] + access.load(from + i * job.addend_stride);
    }
    if (job.low != -Finish::kInfinity) {
      TERCEL_UNROLL
      for (V& sum : sums) sum = at_least(sum, hn::Set(Tag(), job.low));
    }
    if (job.high != Finish::kInfinity) {
      TERCEL_UNROLL
      for (V& sum : sums) sum = at_most(sum, hn::Set(Tag(), job.high));
    }
    float* to = job.result + pixel * job.result_stride + channel;
    TERCEL_UNROLL
    for (int i = 0; i < kPixels; ++i) access.store(sums[i], to + i * job.result_stride);
  }

  V sums[kPixels];
};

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

template <int kPixels, int kWidth>
HWY_INLINE void prefetch_tile(const float* matrix, int64_t stride, int64_t pixel) {
  for (int i = 0; i < kPixels; ++i) {
    TERCEL_UNROLL
    for (int channel = 0; channel < kWidth; channel += 16) __builtin_prefetch(matrix + (pixel + i) * stride + channel);
  }
}

template <int kPixels, int kGrains>
void multiply_tiles(const Product& given, Cursor& shared_cursor, int64_t tiles) {
  constexpr int kWidth = kGrains * kGrain;
  constexpr int kWhole = (kWidth - 1) / kLanes;
  constexpr int kLast = kWhole * kLanes;
  using LastTag = std::conditional_t<kWidth % kLanes == 0, Floats, Halves>;

  // Copies, which the compiler knows that no store can change.
  const Product job = given;
  Cursor cursor = shared_cursor;
  const Part<LastTag> part(job.width - kLast);

  for (; tiles > 0; --tiles, cursor.pixel += kPixels) {
    const float* left[kPixels];
    TERCEL_UNROLL
    for (const float*& row : left) {
      row = job.left + cursor.left;
      cursor.left += job.left_stride;
      if (--cursor.left_of_run == 0) {
        cursor.left += job.jump;
        cursor.left_of_run = job.run;
      }
    }

    // They have the time of a whole tile to arrive.
    if (job.addend != nullptr) prefetch_tile<kPixels, kWidth>(job.addend, job.addend_stride, cursor.pixel);

    Column<kPixels, Floats> whole[std::max(kWhole, 1)];
    Column<kPixels, LastTag> last;
    TERCEL_UNROLL
    for (int v = 0; v < kWhole; ++v) whole[v].start(job, cursor.pixel, v * kLanes, Whole());
    last.start(job, cursor.pixel, kLast, part);

    const float* panel = job.panel;
    for (const Segment& segment : job.segments) {
      const int64_t end = segment.offset + segment.length;
      int64_t k = segment.offset;
      do {
        Vector weights[std::max(kWhole, 1)];
        TERCEL_UNROLL
        for (int v = 0; v < kWhole; ++v) weights[v] = load(panel + v * kLanes);
        const auto last_weights = hn::LoadU(LastTag(), panel + kLast);
        panel += kWidth;
        __builtin_prefetch(cursor.upcoming, 0, 2);
        cursor.upcoming += cursor.upcoming_step;
        TERCEL_UNROLL
        for (int i = 0; i < kPixels; ++i) {
          const Vector element = splat(left[i][k]);
          TERCEL_UNROLL
          for (int v = 0; v < kWhole; ++v) whole[v].sums[i] = hn::MulAdd(element, weights[v], whole[v].sums[i]);
          last.sums[i] = hn::MulAdd(narrowed<LastTag>(element), last_weights, last.sums[i]);
        }
      } while (++k != end);
    }

    TERCEL_UNROLL
    for (int v = 0; v < kWhole; ++v) whole[v].finish(job, cursor.pixel, v * kLanes, Whole());
    last.finish(job, cursor.pixel, kLast, part);
  }
  shared_cursor = cursor;
}

using TileKernel = void (*)(const Product&, Cursor&, int64_t);

template <int kPixels, int kGrains>
constexpr TileKernel tile_kernel() {
  if constexpr (kPixels <= pixels_for(ceil_div(kGrains * kGrain, kLanes))) return multiply_tiles<kPixels, kGrains>;
  return nullptr;
}

/// Entry (grains - 1) * kMaxPixels + pixels - 1.
template <int... kEntry>
constexpr std::array<TileKernel, sizeof...(kEntry)> tile_kernels(std::integer_sequence<int, kEntry...> /*entries*/) {
  return {tile_kernel<kEntry % kMaxPixels + 1, kEntry / kMaxPixels + 1>()...};
}

void multiply(const Product& job) {
  static constexpr auto kKernels = tile_kernels(std::make_integer_sequence<int, kMaxGrains * kMaxPixels>());
  const TileKernel* by_pixels = &kKernels[(ceil_div(job.width, kGrain) - 1) * kMaxPixels];

  // A short tile waits on its loads, so the last few tiles give up a pixel each in place of one giving up many.
  const int64_t most = pixels_for(static_cast<int>(ceil_div(job.width, kLanes)));
  const int64_t tiles = ceil_div(job.pixels, most);
  const int64_t pixels = tiles >= most ? most : ceil_div(job.pixels, tiles);
  const int64_t short_tiles = tiles * pixels - job.pixels;

  Cursor cursor{.left_of_run = job.run, .upcoming = reinterpret_cast<const char*>(job.panel), .upcoming_step = 0};
  if (!job.upcoming.empty()) {
    constexpr int64_t kCacheLine = 64;
    int64_t steps = 0;
    for (const Segment& segment : job.segments) steps += tiles * segment.length;
    cursor.upcoming = reinterpret_cast<const char*>(job.upcoming.data());
    cursor.upcoming_step = std::min<int64_t>(kCacheLine, job.upcoming.size_bytes() / steps);
  }
  by_pixels[pixels - 1](job, cursor, tiles - short_tiles);
  if (short_tiles > 0) by_pixels[pixels - 2](job, cursor, short_tiles);
}

}  // namespace

void add_multiply(Kernels& kernels) {
  kernels.best_panel_vectors = kBestVectors;
  kernels.max_panel_vectors = kMaxVectors;
  kernels.multiply = multiply;
}

}  // namespace tercel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
