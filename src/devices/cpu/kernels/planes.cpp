// Windows over planes, where a vector holds neighbouring pixels of one channel.

#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/kernels/planes.cpp"
#include <hwy/foreach_target.h>

#include "devices/cpu/kernels/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::cpu::HWY_NAMESPACE {
namespace {

constexpr int kMostOutputs = 6;
constexpr int kMostVectors = 8;

/// Besides the sums, registers hold the inputs of a tap and one weight.
constexpr int vectors_for(int64_t outputs) { return std::min<int>(kMostVectors, (kRegisters - 1) / (outputs + 1)); }

template <int kVectors>
HWY_INLINE void store_clamped(const Vector (&sums)[kVectors], const PlaneWindows& job, float* to) {
  const Vector low = load_repeated(&job.low);
  const Vector high = load_repeated(&job.high);
  TERCEL_UNROLL
  for (int v = 0; v < kVectors; ++v) store(clamped(sums[v], low, high), to + v * kLanes);
}

template <int kOutputs, int kVectors>
void convolve_tiles(const PlaneWindows& given, int64_t output, int64_t pixel, int64_t tiles) {
  const PlaneWindows job = given;
  const float* weights[kOutputs];
  TERCEL_UNROLL
  for (int i = 0; i < kOutputs; ++i) weights[i] = job.weights + (output + i) * job.weights_stride;
  for (; tiles > 0; --tiles, pixel += kVectors * kLanes) {
    Vector sums[kOutputs][kVectors];
    TERCEL_UNROLL
    for (int i = 0; i < kOutputs * kVectors; ++i)
      sums[i / kVectors][i % kVectors] = splat(job.bias[output + i / kVectors]);
    size_t tap = 0;
    do {
      const float* from = job.planes + pixel + job.offsets[tap];
      Vector inputs[kVectors];
      TERCEL_UNROLL
      for (int v = 0; v < kVectors; ++v) inputs[v] = load(from + v * kLanes);
      TERCEL_UNROLL
      for (int i = 0; i < kOutputs; ++i) {
        const Vector weight = load_repeated(weights[i] + tap);
        TERCEL_UNROLL
        for (int v = 0; v < kVectors; ++v) sums[i][v] = hn::MulAdd(inputs[v], weight, sums[i][v]);
      }
    } while (++tap != job.offsets.size());
    TERCEL_UNROLL
    for (int i = 0; i < kOutputs; ++i)
      store_clamped(sums[i], given, job.result + (output + i) * job.result_stride + pixel);
  }
}

using PlaneKernel = void (*)(const PlaneWindows&, int64_t, int64_t, int64_t);

template <int kOutputs, int kVectors>
constexpr PlaneKernel plane_kernel() {
  if constexpr (kVectors <= vectors_for(kOutputs)) return convolve_tiles<kOutputs, kVectors>;
  return nullptr;
}

/// Entry (outputs - 1) * kMostVectors + vectors - 1.
template <int... kEntry>
constexpr std::array<PlaneKernel, sizeof...(kEntry)> plane_kernels(std::integer_sequence<int, kEntry...> /*entries*/) {
  return {plane_kernel<kEntry / kMostVectors + 1, kEntry % kMostVectors + 1>()...};
}

void convolve_planes(const PlaneWindows& job) {
  static constexpr auto kKernels = plane_kernels(std::make_integer_sequence<int, kMostOutputs * kMostVectors>());
  const int64_t pieces = ceil_div(job.outputs, kMostOutputs);
  for (int64_t piece = 0; piece < pieces; ++piece) {
    const Range outputs = piece_of({0, job.outputs}, piece, pieces);
    const PlaneKernel* by_vectors = &kKernels[(outputs.size() - 1) * kMostVectors];
    const auto [tiles, vectors, short_tiles] = Tiling(ceil_div(job.pixels, kLanes), vectors_for(outputs.size()));
    by_vectors[vectors - 1](job, outputs.begin, 0, tiles - short_tiles);
    if (short_tiles > 0)
      by_vectors[vectors - 2](job, outputs.begin, (tiles - short_tiles) * vectors * kLanes, short_tiles);
  }
}

template <bool kLargest, int kVectors>
HWY_INLINE int64_t pool_tiles(const PlaneWindows& job, int64_t pixel) {
  for (; pixel + (kVectors - 1) * kLanes < job.pixels; pixel += kVectors * kLanes) {
    Vector totals[kVectors];
    TERCEL_UNROLL
    for (Vector& total : totals) total = splat(kLargest ? -Finish::kInfinity : 0);
    for (const std::int32_t offset : job.offsets) {
      TERCEL_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        const Vector x = load(job.planes + pixel + offset + v * kLanes);
        totals[v] = kLargest ? max_or_nan(totals[v], x) : totals[v] + x;
      }
    }
    store_clamped(totals, job, job.result + pixel);
  }
  return pixel;
}

void pool_planes(const PlaneWindows& given, ReduceKind kind) {
  const PlaneWindows job = given;
  kind == ReduceKind::max ? pool_tiles<true, 1>(job, pool_tiles<true, 4>(job, 0))
                          : pool_tiles<false, 1>(job, pool_tiles<false, 4>(job, 0));
}

}  // namespace

void add_planes(Kernels& kernels) {
  kernels.convolve_planes = convolve_planes;
  kernels.pool_planes = pool_planes;
}

}  // namespace tercel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
