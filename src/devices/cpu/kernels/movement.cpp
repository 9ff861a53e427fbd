// Moving elements: strided copies, transposes and the weighted sums of resizing.

#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/kernels/movement.cpp"
#include <hwy/foreach_target.h>

#include "devices/cpu/kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::cpu::HWY_NAMESPACE {
namespace {

/// A matrix of pixels by channels.
struct Rows {
  float* data;
  int64_t pixel_stride;
  int64_t channel_stride;

  float* at(int64_t pixel, int64_t channel) const { return data + pixel * pixel_stride + channel * channel_stride; }
  Rows transposed() const { return {data, channel_stride, pixel_stride}; }
};

void copy_one_by_one(Rows from, Rows to, Range pixels, Range channels) {
  if (channels.size() < pixels.size() && channels.size() < 8) {
    return copy_one_by_one(from.transposed(), to.transposed(), channels, pixels);
  }
  for (int64_t pixel = pixels.begin; pixel < pixels.end; ++pixel) {
    for (int64_t channel = channels.begin; channel < channels.end; ++channel)
      *to.at(pixel, channel) = *from.at(pixel, channel);
  }
}

template <bool kRepeat>
void copy_runs(Rows from, Rows to, int64_t pixels, int64_t channels) {
  const int64_t whole = channels / kLanes * kLanes;
  const Part rest(channels - whole);
  for (int64_t pixel = 0; pixel < pixels; ++pixel) {
    const float* source = from.at(pixel, 0);
    float* target = to.at(pixel, 0);
    const Vector repeated = splat(*source);
    for (int64_t channel = 0; channel < whole; channel += kLanes)
      store(kRepeat ? repeated : load(source + channel), target + channel);
    if (whole < channels) rest.store(kRepeat ? repeated : rest.load(source + whole), target + whole);
  }
}

#if HWY_TARGET != HWY_SCALAR

// Wider vectors gain little in a transpose, and leave more over.
using Eights = hn::CappedTag<float, 8>;
constexpr int kEight = hn::MaxLanes(Eights());

/// Between `kPlanes` planes and pixels with as many channels, packed. The last vector overlaps the one before it.
template <int kPlanes, bool kToPlanes>
void interleave(float* planes, int64_t plane_stride, float* packed, int64_t pixels) {
  const Eights d;
  for (int64_t next = 0; next < pixels; next += kEight) {
    const int64_t pixel = std::min(next, pixels - kEight);
    hn::Vec<Eights> v[kPlanes];
    if constexpr (kToPlanes) {
      if constexpr (kPlanes == 2) hn::LoadInterleaved2(d, packed + pixel * 2, v[0], v[1]);
      if constexpr (kPlanes == 3) hn::LoadInterleaved3(d, packed + pixel * 3, v[0], v[1], v[2]);
      TERCEL_UNROLL
      for (int plane = 0; plane < kPlanes; ++plane) hn::StoreU(v[plane], d, planes + plane * plane_stride + pixel);
    } else {
      TERCEL_UNROLL
      for (int plane = 0; plane < kPlanes; ++plane) v[plane] = hn::LoadU(d, planes + plane * plane_stride + pixel);
      if constexpr (kPlanes == 2) hn::StoreInterleaved2(v[0], v[1], d, packed + pixel * 2);
      if constexpr (kPlanes == 3) hn::StoreInterleaved3(v[0], v[1], v[2], d, packed + pixel * 3);
    }
  }
}

/// Every second element, as one half of a channel shuffle takes them.
void copy_alternate(Rows from, Rows to, int64_t pixels, int64_t channels) {
  const Eights d;
  // The second vector is loaded one element early, so that it ends on the last one that is wanted.
  for (int64_t pixel = 0; pixel < pixels; ++pixel) {
    for (int64_t next = 0; next < channels; next += kEight) {
      const int64_t channel = std::min(next, channels - kEight);
      const float* source = from.at(pixel, channel);
      const auto late = hn::Reverse2(d, hn::LoadU(d, source + kEight - 1));
      hn::StoreU(hn::ConcatEven(d, late, hn::LoadU(d, source)), d, to.at(pixel, channel));
    }
  }
}

/// From adjacent pixels to adjacent channels, four by four.
void transpose(Rows from, Rows to, int64_t pixels, int64_t channels) {
  const hn::Full128<float> d;
  const hn::Full128<std::uint64_t> pairs;
  // Blocks a cache line square, so that both sides use all of each line while it is at hand.
  constexpr int64_t kBlock = 16;
  for (int64_t block = 0; block < pixels; block += kBlock) {
    for (int64_t next_channel = 0; next_channel < channels; next_channel += 4) {
      const int64_t channel = std::min(next_channel, channels - 4);
      for (int64_t next = block; next < std::min(block + kBlock, pixels); next += 4) {
        const int64_t pixel = std::min(next, pixels - 4);
        const float* source = from.data + pixel + channel * from.channel_stride;
        float* target = to.data + pixel * to.pixel_stride + channel;
        hn::Vec128<float> in[4];
        TERCEL_UNROLL
        for (int i = 0; i < 4; ++i) in[i] = hn::LoadU(d, source + i * from.channel_stride);
        TERCEL_UNROLL
        for (int half = 0; half < 2; ++half) {
          const auto front = hn::BitCast(
              pairs, half == 0 ? hn::InterleaveLower(d, in[0], in[1]) : hn::InterleaveUpper(d, in[0], in[1]));
          const auto back = hn::BitCast(
              pairs, half == 0 ? hn::InterleaveLower(d, in[2], in[3]) : hn::InterleaveUpper(d, in[2], in[3]));
          hn::StoreU(hn::BitCast(d, hn::InterleaveLower(pairs, front, back)), d, target + 2 * half * to.pixel_stride);
          hn::StoreU(hn::BitCast(d, hn::InterleaveUpper(pairs, front, back)), d,
                     target + (2 * half + 1) * to.pixel_stride);
        }
      }
    }
  }
}

/// Returns false if no vector code suits. `to` has adjacent channels.
bool copy_shuffled(Rows from, Rows to, int64_t pixels, int64_t channels) {
  const bool transposes = from.pixel_stride == 1;
  const bool packs = transposes && to.pixel_stride == channels && pixels >= kEight;
  const bool unpacks = transposes && from.channel_stride == pixels && channels >= kEight;
  if (packs && (channels == 2 || channels == 3)) {
    (channels == 2 ? interleave<2, false> : interleave<3, false>)(from.data, from.channel_stride, to.data, pixels);
  } else if (unpacks && (pixels == 2 || pixels == 3)) {
    (pixels == 2 ? interleave<2, true> : interleave<3, true>)(to.data, to.pixel_stride, from.data, channels);
  } else if (transposes && pixels >= 4 && channels >= 4) {
    transpose(from, to, pixels, channels);
  } else if (from.channel_stride == 2 && channels >= kEight) {
    copy_alternate(from, to, pixels, channels);
  } else {
    return false;
  }
  return true;
}

#else
bool copy_shuffled(Rows /*from*/, Rows /*to*/, int64_t /*pixels*/, int64_t /*channels*/) { return false; }
#endif

void copy_rows(Rows from, Rows to, int64_t pixels, int64_t channels) {
  if (channels == 1 || (to.channel_stride != 1 && to.pixel_stride == 1)) {
    from = from.transposed();
    to = to.transposed();
    std::swap(pixels, channels);
  }
  if (from.pixel_stride == channels * from.channel_stride && to.pixel_stride == channels * to.channel_stride) {
    channels *= std::exchange(pixels, 1);
  }
  if (to.channel_stride == 1) {
    if (from.channel_stride == 1) return copy_runs<false>(from, to, pixels, channels);
    if (from.channel_stride == 0) return copy_runs<true>(from, to, pixels, channels);
    if (copy_shuffled(from, to, pixels, channels)) return;
  }
  copy_one_by_one(from, to, {0, pixels}, {0, channels});
}

void copy(const Image& from, const Image& to, const Extent& extent) {
  const bool seamless = from.is_seamless(extent.columns) && to.is_seamless(extent.columns);
  for (int64_t y = 0; y < (seamless ? 1 : extent.rows); ++y) {
    copy_rows({from.at(y, 0, 0), from.pixel_stride, from.channel_stride},
              {to.at(y, 0, 0), to.pixel_stride, to.channel_stride}, seamless ? extent.pixels() : extent.columns,
              extent.channels);
  }
}

/// `kTaps` is 0 for any number.
template <int kTaps>
void interpolate_with(const Interpolation& given) {
  const Interpolation job = given;
  const int64_t taps = kTaps > 0 ? kTaps : job.taps;
  const int64_t whole = job.channels / kLanes * kLanes;
  const Part rest(job.channels - whole);
  for (int64_t pixel = 0; pixel < job.pixels; ++pixel) {
    const std::int32_t* indices = job.indices + pixel * taps;
    const float* weights = job.weights + pixel * taps;
    const auto sum = [&](const auto& access, int64_t channel) HWY_ATTR {
      const auto element = [&](int64_t tap)
                               HWY_ATTR { return access.load(job.input + indices[tap] * job.input_stride + channel); };
      if (kTaps == 1) return element(0);
      Vector total = element(0) * splat(weights[0]);
      for (int64_t tap = 1; tap < taps; ++tap) total = hn::MulAdd(element(tap), splat(weights[tap]), total);
      return total;
    };
    float* to = job.result + pixel * job.result_stride;
    for (int64_t channel = 0; channel < whole; channel += kLanes) store(sum(Whole(), channel), to + channel);
    if (whole < job.channels) rest.store(sum(rest, whole), to + whole);
  }
}

void interpolate(const Interpolation& job) {
  (job.taps == 1 ? interpolate_with<1> : job.taps == 2 ? interpolate_with<2> : interpolate_with<0>)(job);
}

}  // namespace

void add_movement(Kernels& kernels) {
  kernels.copy = copy;
  kernels.interpolate = interpolate;
}

}  // namespace tercel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
