// Moving elements: strided copies, transposes and the weighted sums of resizing.

#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/kernels/movement.cpp"
#include <hwy/foreach_target.h>

#include "devices/cpu/kernels/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::cpu::HWY_NAMESPACE {
namespace {

/// A matrix of pixels by channels.
template <class T>
struct Rows {
  T* data;
  int64_t pixel_stride;
  int64_t channel_stride;

  T* at(int64_t pixel, int64_t channel) const { return data + pixel * pixel_stride + channel * channel_stride; }
  Rows transposed() const { return {data, channel_stride, pixel_stride}; }
};

template <class T>
void copy_one_by_one(Rows<T> from, Rows<T> to, Range pixels, Range channels) {
  if (channels.size() < pixels.size() && channels.size() < 8) {
    return copy_one_by_one(from.transposed(), to.transposed(), channels, pixels);
  }
  for (int64_t pixel = pixels.begin; pixel < pixels.end; ++pixel) {
    for (int64_t channel = channels.begin; channel < channels.end; ++channel)
      std::memcpy(to.at(pixel, channel), from.at(pixel, channel), sizeof(T));
  }
}

template <bool kRepeat, class T>
void copy_runs(Rows<T> from, Rows<T> to, int64_t pixels, int64_t channels) {
  const hn::ScalableTag<T> d;
  constexpr int64_t kStep = hn::MaxLanes(d);
  const int64_t whole = channels / kStep * kStep;
  const std::conditional_t<sizeof(T) == 1, BytePart<>, Part<>> rest(channels - whole);
  for (int64_t pixel = 0; pixel < pixels; ++pixel) {
    const T* source = from.at(pixel, 0);
    T* target = to.at(pixel, 0);
    const auto repeated = hn::Set(d, *source);
    for (int64_t channel = 0; channel < whole; channel += kStep)
      hn::StoreU(kRepeat ? repeated : hn::LoadU(d, source + channel), d, target + channel);
    if (whole < channels) rest.store(kRepeat ? repeated : rest.load(source + whole), target + whole);
  }
}

#if HWY_TARGET != HWY_SCALAR

// Wider vectors gain little in a transpose, and leave more over.
template <class T>
using ShortVector = hn::CappedTag<T, sizeof(T) == 1 ? 16 : 8>;
template <class T>
constexpr int kShortLanes = hn::MaxLanes(ShortVector<T>());

/// Between `kPlanes` planes and pixels with as many channels, packed. The last vector overlaps the one before it.
template <int kPlanes, bool kToPlanes, class T>
void interleave(T* planes, int64_t plane_stride, T* packed, int64_t pixels) {
  const ShortVector<T> d;
  for (int64_t next = 0; next < pixels; next += kShortLanes<T>) {
    const int64_t pixel = std::min(next, pixels - kShortLanes<T>);
    hn::Vec<ShortVector<T>> v[kPlanes];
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

/// Moves the even elements of some vectors into the first half of them, and the odd ones into the second.
template <class D, int kCount>
HWY_INLINE void unzip(D d, hn::Vec<D> (&v)[kCount]) {
  hn::Vec<D> in[kCount];
  TERCEL_UNROLL
  for (int i = 0; i < kCount; ++i) in[i] = v[i];
  TERCEL_UNROLL
  for (int i = 0; i < kCount / 2; ++i) {
    v[i] = hn::ConcatEven(d, in[2 * i + 1], in[2 * i]);
    v[i + kCount / 2] = hn::ConcatOdd(d, in[2 * i + 1], in[2 * i]);
  }
}

/// From at least a vector's worth of packed pixels to their planes.
template <int kPlanes>
void split_floats(float* planes, int64_t plane_stride, const float* packed, int64_t pixels) {
  constexpr int kRun = kPlanes % 3 == 0 ? kPlanes / 3 : kPlanes;
  for (int64_t next = 0; next < pixels; next += kLanes) {
    const int64_t pixel = std::min(next, pixels - kLanes);
    const float* from = packed + pixel * kPlanes;
    Vector v[kPlanes];
    TERCEL_UNROLL
    for (int i = 0; i < kRun; ++i) {
      if constexpr (kRun == kPlanes) {
        v[i] = load(from + i * kLanes);
      } else {
        hn::LoadInterleaved3(Floats(), from + 3 * i * kLanes, v[i], v[kRun + i], v[2 * kRun + i]);
      }
    }
    TERCEL_UNROLL
    for (int left = kRun; left > 1; left /= 2) unzip(Floats(), v);
    TERCEL_UNROLL
    for (int plane = 0; plane < kPlanes; ++plane) store(v[plane], planes + plane * plane_stride + pixel);
  }
}

/// Every second element, as one half of a channel shuffle takes them.
template <class T>
void copy_alternate(Rows<T> from, Rows<T> to, int64_t pixels, int64_t channels) {
  const ShortVector<T> d;
  const hn::Repartition<hwy::UnsignedFromSize<2 * sizeof(T)>, ShortVector<T>> pairs;
  // The second vector is loaded one element early, so that it ends on the last one that is wanted.
  for (int64_t pixel = 0; pixel < pixels; ++pixel) {
    for (int64_t next = 0; next < channels; next += kShortLanes<T>) {
      const int64_t channel = std::min(next, channels - kShortLanes<T>);
      const T* source = from.at(pixel, channel);
      const auto late = hn::ShiftRight<8 * sizeof(T)>(hn::BitCast(pairs, hn::LoadU(d, source + kShortLanes<T> - 1)));
      hn::StoreU(hn::ConcatEven(d, hn::BitCast(d, late), hn::LoadU(d, source)), d, to.at(pixel, channel));
    }
  }
}

/// Bytes that lie so close that a vector holds four of them, as those of a pixel shuffle by 2 do.
constexpr int64_t kMostByteStride = 5;
constexpr int64_t kPickedBytes = 8;

void pick_bytes(Rows<std::uint8_t> from, Rows<std::uint8_t> to, int64_t pixels, int64_t channels) {
  const hn::Full128<std::uint8_t> d;
  const hn::Full128<std::uint32_t> words;
  // The second vector ends on the last byte that is wanted.
  const int64_t late = (kPickedBytes - 1) * from.channel_stride - 15;
  std::uint8_t places[2][16]{};
  for (int i = 0; i < kPickedBytes; ++i)
    places[i / 4][i % 4] = static_cast<std::uint8_t>(i * from.channel_stride - i / 4 * late);
  const auto four = [&](const std::uint8_t* source, int half) TERCEL_INLINE {
    return hn::BitCast(words, hn::TableLookupBytes(hn::LoadU(d, source), hn::LoadU(d, places[half])));
  };
  for (int64_t pixel = 0; pixel < pixels; ++pixel) {
    for (int64_t next = 0; next < channels; next += kPickedBytes) {
      const int64_t channel = std::min(next, channels - kPickedBytes);
      const std::uint8_t* source = from.at(pixel, channel);
      const auto picked = hn::BitCast(d, hn::InterleaveLower(words, four(source, 0), four(source + late, 1)));
      hn::StoreU(hn::LowerHalf(picked), hn::Full64<std::uint8_t>(), to.at(pixel, channel));
    }
  }
}

/// The side of the square that is transposed in registers.
template <class T>
constexpr int kSide = sizeof(T) == 1 ? 8 : 4;

template <class T>
HWY_INLINE void transpose_square(const T* source, int64_t source_stride, T* target, int64_t target_stride) {
  // Zipping the first half of the vectors with the second moves one bit of the row's number into the column's.
  const hn::Full128<T> d;
  const hn::CappedTag<T, kSide<T>> row;
  constexpr int kVectors = 4;
  hn::Vec128<T> v[kVectors];
  TERCEL_UNROLL
  for (int i = 0; i < kVectors; ++i) {
    if constexpr (sizeof(T) == 1) {
      v[i] = hn::InterleaveLower(d, hn::ZeroExtendVector(d, hn::LoadU(row, source + i * source_stride)),
                                 hn::ZeroExtendVector(d, hn::LoadU(row, source + (i + 4) * source_stride)));
    } else {
      v[i] = hn::LoadU(d, source + i * source_stride);
    }
  }
  TERCEL_UNROLL
  for (int round = 0; round < 2; ++round) {
    const hn::Vec128<T> in[] = {v[0], v[1], v[2], v[3]};
    TERCEL_UNROLL
    for (int i = 0; i < 2; ++i) {
      v[2 * i] = hn::InterleaveLower(d, in[i], in[i + 2]);
      v[2 * i + 1] = hn::InterleaveUpper(d, in[i], in[i + 2]);
    }
  }
  TERCEL_UNROLL
  for (int i = 0; i < kVectors; ++i) {
    if constexpr (sizeof(T) == 1) {
      hn::StoreU(hn::LowerHalf(v[i]), row, target + 2 * i * target_stride);
      hn::StoreU(hn::UpperHalf(row, v[i]), row, target + (2 * i + 1) * target_stride);
    } else {
      hn::StoreU(v[i], d, target + i * target_stride);
    }
  }
}

template <int kLength>
HWY_INLINE void transpose_wide_square(const float* source, int64_t source_stride, float* target,
                                      int64_t target_stride) {
  const hn::CappedTag<float, kLength> d;
  hn::Vec<decltype(d)> v[kLength];
  TERCEL_UNROLL
  for (int i = 0; i < kLength; ++i, source += source_stride) v[i] = hn::LoadU(d, source);
  TERCEL_UNROLL
  for (int left = kLength; left > 1; left /= 2) unzip(d, v);
  TERCEL_UNROLL
  for (int i = 0; i < kLength; ++i, target += target_stride) hn::StoreU(v[i], d, target);
}

/// From adjacent pixels to adjacent channels, in squares with sides of `kLength`.
template <class T, int kLength = kSide<T>>
void transpose(Rows<T> from, Rows<T> to, int64_t pixels, int64_t channels) {
  // Only AVX-512 takes one instruction to pick from two wide vectors.
  if constexpr (sizeof(T) > 1 && kLength < kLanes && HWY_TARGET <= HWY_AVX3) {
    if (std::min(pixels, channels) >= 2 * kLength) return transpose<T, 2 * kLength>(from, to, pixels, channels);
  }
  // Blocks a cache line square, so that both sides use all of each line while it is at hand.
  constexpr int64_t kBlock = 64 / sizeof(T);
  for (int64_t block = 0; block < pixels; block += kBlock) {
    for (int64_t next_channel = 0; next_channel < channels; next_channel += kLength) {
      const int64_t channel = std::min(next_channel, channels - kLength);
      for (int64_t next = block; next < std::min(block + kBlock, pixels); next += kLength) {
        const int64_t pixel = std::min(next, pixels - kLength);
        const T* source = from.data + pixel + channel * from.channel_stride;
        T* target = to.data + pixel * to.pixel_stride + channel;
        if constexpr (kLength == kSide<T>) {
          transpose_square(source, from.channel_stride, target, to.pixel_stride);
        } else {
          transpose_wide_square<kLength>(source, from.channel_stride, target, to.pixel_stride);
        }
      }
    }
  }
}

/// Returns false if no vector code suits. `to` has adjacent channels.
template <class T>
bool copy_shuffled(Rows<T> from, Rows<T> to, int64_t pixels, int64_t channels) {
  const bool transposes = from.pixel_stride == 1;
  const bool packs = transposes && to.pixel_stride == channels && pixels >= kShortLanes<T>;
  const bool unpacks = transposes && from.channel_stride == pixels && channels >= kShortLanes<T>;
  if constexpr (sizeof(T) > 1) {
    constexpr std::array<decltype(&split_floats<2>), 9> kSplits{nullptr,         nullptr,         split_floats<2>,
                                                                split_floats<3>, split_floats<4>, nullptr,
                                                                split_floats<6>, nullptr,         split_floats<8>};
    if (unpacks && channels >= kLanes && pixels < std::ssize(kSplits) && kSplits[pixels] != nullptr)
      return kSplits[pixels](to.data, to.pixel_stride, from.data, channels), true;
  }
  if (packs && (channels == 2 || channels == 3)) {
    (channels == 2 ? interleave<2, false, T> : interleave<3, false, T>)(from.data, from.channel_stride, to.data,
                                                                        pixels);
  } else if (unpacks && (pixels == 2 || pixels == 3)) {
    (pixels == 2 ? interleave<2, true, T> : interleave<3, true, T>)(to.data, to.pixel_stride, from.data, channels);
  } else if (transposes && pixels >= kSide<T> && channels >= kSide<T>) {
    transpose(from, to, pixels, channels);
  } else if (from.channel_stride == 2 && channels >= kShortLanes<T>) {
    copy_alternate(from, to, pixels, channels);
  } else if constexpr (sizeof(T) == 1) {
    if (from.channel_stride < 3 || from.channel_stride > kMostByteStride || channels < kPickedBytes) return false;
    pick_bytes(from, to, pixels, channels);
  } else {
    return false;
  }
  return true;
}

#else
template <class T>
bool copy_shuffled(Rows<T> /*from*/, Rows<T> /*to*/, int64_t /*pixels*/, int64_t /*channels*/) {
  return false;
}
#endif

template <class T>
void copy_rows(Rows<T> from, Rows<T> to, int64_t pixels, int64_t channels) {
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

template <class T>
void copy(const Image& from, const Image& to, const Extent& extent) {
  const bool seamless = from.is_seamless(extent.columns) && to.is_seamless(extent.columns);
  // Rows of a few bytes, as a pixel shuffle has, take less time to copy than to start on.
  if (sizeof(T) == 1 && !seamless && extent.columns <= 4 && extent.channels < 16 && extent.rows > extent.columns) {
    for (int64_t x = 0; x < extent.columns; ++x) {
      copy_rows<T>({from.at<T>(0, x, 0), from.row_stride, from.channel_stride},
                   {to.at<T>(0, x, 0), to.row_stride, to.channel_stride}, extent.rows, extent.channels);
    }
    return;
  }
  for (int64_t y = 0; y < (seamless ? 1 : extent.rows); ++y) {
    copy_rows<T>({from.at<T>(y, 0, 0), from.pixel_stride, from.channel_stride},
                 {to.at<T>(y, 0, 0), to.pixel_stride, to.channel_stride}, seamless ? extent.pixels() : extent.columns,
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

/// One channel, as in a plane. Where a whole vector of neighbours is picked, as padding does, it is copied as one.
void pick_elements(const Interpolation& given) {
  const Interpolation job = given;
  for (int64_t pixel = 0; pixel < job.pixels; pixel += kLanes) {
    const int64_t count = std::min<int64_t>(kLanes, job.pixels - pixel);
    const std::int32_t* indices = job.indices + pixel;
    if (count == kLanes && hn::AllTrue(Ints(), load(indices) == hn::Iota(Ints(), indices[0]))) {
      store(load(job.input + indices[0]), job.result + pixel);
    } else {
      for (int64_t i = 0; i < count; ++i) job.result[pixel + i] = job.input[indices[i]];
    }
  }
}

void interpolate(const Interpolation& job) {
  if (job.taps == 1 && job.channels == 1 && job.input_stride == 1 && job.result_stride == 1) return pick_elements(job);
  (job.taps == 1 ? interpolate_with<1> : job.taps == 2 ? interpolate_with<2> : interpolate_with<0>)(job);
}

}  // namespace

void add_movement(Kernels& kernels) {
  kernels.copy = copy<float>;
  kernels.copy_bytes = copy<std::uint8_t>;
  kernels.interpolate = interpolate;
}

}  // namespace tercel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
