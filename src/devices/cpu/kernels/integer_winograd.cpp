// Winograd's transforms of codes and of their sums.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/kernels/integer_winograd.cpp"
#include <hwy/foreach_target.h>

#include "devices/cpu/kernels/bytes-inl.h"
#include "devices/cpu/kernels/transforms-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::cpu::HWY_NAMESPACE {
namespace {

using Halves = hn::ScalableTag<std::int16_t>;
using HalfVector = hn::Vec<Halves>;
using HalfCodes = hn::Rebind<std::uint8_t, Halves>;
using Wrapping = hn::ScalableTag<std::uint32_t>;
using WrappingVector = hn::Vec<Wrapping>;

/// `rows` and `columns` are the parts of the tile that lie inside the image.
template <int kTile, bool kInside>
HWY_INLINE void transform_codes(const Image& tile, Range rows, Range columns, int64_t channels, int zero,
                                float* matrices, int64_t place_stride) {
  using T = Transforms<kTile>;
  const HalfVector padding = hn::Set(Halves(), static_cast<std::int16_t>(zero));
  // A constant shows only at the point 1.
  const HalfVector middle = hn::Set(Halves(), kTile == 2 ? 128 * 2 * 2 : 128 * 6 * 6);
  for (int64_t channel = 0; channel < channels; channel += hn::MaxLanes(Halves())) {
    const BytePart<HalfCodes> part(channels - channel);
    HalfVector by_row[T::kSize][T::kSize];
    TERCEL_UNROLL
    for (int y = 0; y < T::kSize; ++y) {
      const bool has_row = y >= rows.begin && y < rows.end;
      int64_t offset = tile.origin + y * tile.row_stride + channel;
      HalfVector row[T::kSize];
      TERCEL_UNROLL
      for (int x = 0; x < T::kSize; ++x, offset += tile.pixel_stride) {
        const bool exists = kInside || (has_row && x >= columns.begin && x < columns.end);
        row[x] = exists ? hn::PromoteTo(Halves(), part.load(reinterpret_cast<const std::uint8_t*>(tile.data) + offset))
                        : padding;
      }
      T::input(row, by_row[y]);
    }
    TERCEL_UNROLL
    for (int x = 0; x < T::kSize; ++x) {
      HalfVector column[T::kSize];
      HalfVector transformed[T::kSize];
      TERCEL_UNROLL
      for (int y = 0; y < T::kSize; ++y) column[y] = by_row[y][x];
      T::input(column, transformed);
      if (x == 1) transformed[1] = transformed[1] - middle;
      float* to = matrices + x * place_stride;
      TERCEL_UNROLL
      for (int y = 0; y < T::kSize; ++y, to += T::kSize * place_stride) {
        asm("" : "+r"(to));
        hn::StoreU(transformed[y], Halves(), reinterpret_cast<std::int16_t*>(to) + channel);
      }
    }
  }
}

template <int kTile>
void transform_input(const WinogradTiles& job, int zero) {
  // The small tile serves small images, where most tiles meet a border.
  for_each_input_tile<kTile, kTile == 4>(job, [&](const Image& tile, Range rows, Range columns, auto is_inside,
                                                  float* matrices) HWY_ATTR {
    transform_codes<kTile, is_inside>(tile, rows, columns, job.box.channels.size(), zero, matrices, job.place_stride);
  });
}

/// Gives 2 or 24 times the results. In the larger tile, three places had no room in their weights for a factor of 4.
template <int kTile>
HWY_INLINE void scaled_output(WrappingVector (&in)[kTile + 2], WrappingVector (&out)[kTile]) {
  if constexpr (kTile == 4) {
    TERCEL_UNROLL
    for (const int place : {1, 2, 5}) in[place] = hn::ShiftLeft<2>(in[place]);
  }
  Transforms<kTile>::output(in, out);
}

template <int kTile>
void transform_output(const WinogradTiles& given, const std::int32_t* start) {
  constexpr int kSize = kTile + 2;
  constexpr std::uint32_t kOneNinth = 0x38E38E39;  // Modulo 2^32.
  const WinogradTiles job = given;
  for (int64_t tile = 0; tile < job.tiles.size(); ++tile) {
    for (int64_t channel = 0; channel < job.box.channels.size(); channel += kLanes) {
      WrappingVector by_column[kSize][kTile];
      TERCEL_UNROLL
      for (int x = 0; x < kSize; ++x) {
        WrappingVector column[kSize];
        const float* from = job.matrices + x * job.place_stride + tile * job.tile_stride + channel;
        TERCEL_UNROLL
        for (int y = 0; y < kSize; ++y, from += kSize * job.place_stride) {
          asm("" : "+r"(from));
          column[y] = hn::LoadU(Wrapping(), reinterpret_cast<const std::uint32_t*>(from));
        }
        scaled_output<kTile>(column, by_column[x]);
      }
      TERCEL_UNROLL
      for (int y = 0; y < kTile; ++y) {
        WrappingVector row[kSize];
        WrappingVector scaled[kTile];
        TERCEL_UNROLL
        for (int x = 0; x < kSize; ++x) row[x] = by_column[x][y];
        scaled_output<kTile>(row, scaled);
        auto* to = job.image.at<std::int32_t>(y, tile * kTile, channel);
        const std::int32_t* base = start != nullptr ? start + channel : to;
        const int64_t base_stride = start != nullptr ? 0 : job.image.pixel_stride;
        TERCEL_UNROLL
        for (int x = 0; x < kTile; ++x, to += job.image.pixel_stride, base += base_stride) {
          const IntVector sum =
              kTile == 2 ? hn::ShiftRight<2>(hn::BitCast(Ints(), scaled[x]))
                         : hn::ShiftRight<6>(hn::BitCast(Ints(), scaled[x] * hn::Set(Wrapping(), kOneNinth)));
          store(sum + load(base), to);
        }
      }
    }
  }
}

}  // namespace

void add_integer_winograd(Kernels& kernels) {
  // Of 32 bits, a factor of 4 takes two, and one of 576 six.
  kernels.integer_winograd = {{{2, {2, 2, 2, 2}, 30, transform_input<2>, transform_output<2>},
                               {4, {24, 6, 6, 24, 24, 6}, 26, transform_input<4>, transform_output<4>}}};
}

}  // namespace tercel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
