// Finding places in data, and reading data at places.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/kernels/indexing.cpp"
#include <hwy/foreach_target.h>

#include "devices/cpu/kernels/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::cpu::HWY_NAMESPACE {
namespace {

template <bool kLargest>
void find_extremes_of(const Lines& given, std::int32_t* places) {
  const Lines job = given;
  for (int64_t line = 0; line < job.count; line += kLanes) {
    const Part part(job.count - line);
    Vector best = part.load(job.input + line);
    IntVector place = hn::Zero(Ints());
    for (int64_t i = 1; i < job.length; ++i) {
      const Vector x = part.load(job.input + i * job.input_stride + line);
      const auto is_better = kLargest ? hn::AndNot(x <= best, best == best) : hn::AndNot(x >= best, x == x);
      best = hn::IfThenElse(is_better, x, best);
      place = hn::IfThenElse(hn::RebindMask(Ints(), is_better), hn::Set(Ints(), static_cast<std::int32_t>(i)), place);
    }
    store(place, places + line);
  }
}

void find_extremes(const Lines& job, bool largest, std::int32_t* places) {
  largest ? find_extremes_of<true>(job, places) : find_extremes_of<false>(job, places);
}

int64_t find_outside(std::span<const float> numbers, float low, float high) {
  const int64_t count = std::ssize(numbers);
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    const Vector x = load(&numbers[i]);
    const auto is_inside = hn::And(x >= splat(low), x <= splat(high));
    if (!hn::AllTrue(Floats(), is_inside)) return i + hn::FindFirstTrue(Floats(), hn::Not(is_inside));
  }
  while (i < count && numbers[i] >= low && numbers[i] <= high) ++i;
  return i;
}

/// A place that is NaN has a weight that is NaN or zero, so any row will do for it.
HWY_INLINE int64_t row_at(float place, int64_t count) {
  return place > 0 ? std::min(static_cast<int64_t>(std::min(place, 0x1p62F)), count - 1) : 0;
}

/// `kVectors` of each point's channels, of which the last may be a part.
template <class Tag, int kVectors>
HWY_INLINE void blend_channels(const PointSampling& job, int64_t channel) {
  constexpr int64_t kStep = hn::MaxLanes(Tag());
  const Part<Tag> last(job.channels - channel - (kVectors - 1) * kStep);
  for (int64_t point = 0; point < job.points; ++point) {
    hn::Vec<Tag> sums[kVectors];
    TERCEL_UNROLL
    for (auto& sum : sums) sum = hn::Zero(Tag());
    for (int64_t tap = 0; tap < job.taps; ++tap) {
      const float weight = job.weights[tap * job.weights_stride + point];
      if (weight == 0) continue;
      const float* row =
          job.rows + row_at(job.places[tap * job.places_stride + point], job.row_count) * job.row_stride + channel;
      TERCEL_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        const auto x = v + 1 < kVectors ? hn::LoadU(Tag(), row + v * kStep) : last.load(row + v * kStep);
        sums[v] = hn::MulAdd(x, hn::Set(Tag(), weight), sums[v]);
      }
    }
    float* to = job.result + point * job.result_stride + channel;
    TERCEL_UNROLL
    for (int v = 0; v + 1 < kVectors; ++v) hn::StoreU(sums[v], Tag(), to + v * kStep);
    last.store(sums[kVectors - 1], to + (kVectors - 1) * kStep);
  }
}

/// One channel, with a point in each lane.
void blend_points(const PointSampling& job) {
  const Vector last_row = splat(static_cast<float>(job.row_count - 1));
  for (int64_t point = 0; point < job.points; point += kLanes) {
    const Part part(job.points - point);
    Vector sum = splat(0);
    for (int64_t tap = 0; tap < job.taps; ++tap) {
      const Vector weight = part.load(job.weights + tap * job.weights_stride + point);
      const IntVector place =
          nearest(within(part.load(job.places + tap * job.places_stride + point), splat(0), last_row));
      sum =
          hn::IfThenElse(weight == splat(0), sum, hn::MulAdd(hn::GatherIndex(Floats(), job.rows, place), weight, sum));
    }
    part.store(sum, job.result + point);
  }
}

void blend(const PointSampling& given) {
  const PointSampling job = given;
  if (job.channels == 1 && job.row_stride == 1 && job.result_stride == 1) return blend_points(job);
  if (job.channels <= 4 && kLanes > 4) return blend_channels<hn::CappedTag<float, 4>, 1>(job, 0);
  int64_t channel = 0;
  for (; channel + 3 * kLanes < job.channels; channel += 4 * kLanes) blend_channels<Floats, 4>(job, channel);
  for (; channel < job.channels; channel += kLanes) blend_channels<Floats, 1>(job, channel);
}

}  // namespace

void add_indexing(Kernels& kernels) {
  kernels.find_extremes = find_extremes;
  kernels.find_outside = find_outside;
  kernels.blend = blend;
}

}  // namespace tercel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
