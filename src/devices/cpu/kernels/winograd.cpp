// Winograd's transforms of floats.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/kernels/winograd.cpp"
#include <hwy/foreach_target.h>

#include "devices/cpu/kernels/transforms-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::cpu::HWY_NAMESPACE {
namespace {

template <int kTile, int kTaps>
void transform_weights(const float* packed, int64_t depth, int64_t width, float* transformed, int64_t place_stride) {
  using T = Transforms<kTile, kTaps>;
  for (int64_t k = 0; k < depth; ++k) {
    for (int64_t channel = 0; channel < width; channel += kLanes) {
      const Part part(width - channel);
      Vector by_row[kTaps][T::kSize];
      Vector taps[kTaps];
      for (int row = 0; row < kTaps; ++row) {
        TERCEL_UNROLL
        for (int x = 0; x < kTaps; ++x) taps[x] = part.load(packed + ((k * kTaps + row) * kTaps + x) * width + channel);
        T::weights(taps, by_row[row]);
      }
      for (int x = 0; x < T::kSize; ++x) {
        Vector column[T::kSize];
        TERCEL_UNROLL
        for (int row = 0; row < kTaps; ++row) taps[row] = by_row[row][x];
        T::weights(taps, column);
        TERCEL_UNROLL
        for (int y = 0; y < T::kSize; ++y)
          part.store(column[y], transformed + (y * T::kSize + x) * place_stride + k * width + channel);
      }
    }
  }
}

/// Along each axis, the first and the last tap have places of their own, and the middle one is the odd term of the
/// first pair.
template <int kTile>
void recover_weights(const Image& transformed, int64_t tap, const Extent& extent, const Image& to) {
  using T = Transforms<kTile>;
  constexpr Range kPlaces[] = {{0, 1}, {1, 3}, {T::kSize - 1, T::kSize}};
  constexpr double kFactors[] = {T::kVanishing[T::kPairs][0], 0.5 / T::kScales[0], 1};
  // The centre's four terms are each rounded twice, so they may not quite cancel. The other taps' terms do.
  const Vector noise = splat(tap == 4 ? 0x1p-22F : 0);
  const Range rows = kPlaces[tap / 3];
  const Range columns = kPlaces[tap % 3];
  const Vector factor = splat(static_cast<float>(kFactors[tap / 3] * kFactors[tap % 3]));
  for (int64_t k = 0; k < extent.columns; ++k) {
    for (int64_t channel = 0; channel < extent.channels; channel += kLanes) {
      const Part part(extent.channels - channel);
      Vector sum = splat(0);
      Vector sizes = splat(0);
      for (int64_t y = rows.begin; y < rows.end; ++y) {
        for (int64_t x = columns.begin; x < columns.end; ++x) {
          const Vector term = part.load(transformed.at(y * T::kSize + x, k, channel));
          sum = y - rows.begin == x - columns.begin ? sum + term : sum - term;
          sizes = sizes + hn::Abs(term);
        }
      }
      part.store(hn::IfThenZeroElse(hn::Abs(sum) < sizes * noise, sum * factor), to.at(0, k, channel));
    }
  }
}

/// `rows` and `columns` are the parts of the tile that lie inside the image.
template <int kTile, int kTaps, bool kInside>
HWY_INLINE void transform_input_tile(const Image& tile, Range rows, Range columns, int64_t channels, float* matrices,
                                     int64_t place_stride) {
  using T = Transforms<kTile, kTaps>;
  for (int64_t channel = 0; channel < channels; channel += kLanes) {
    const Part part(channels - channel);
    Vector by_row[T::kSize][T::kSize];
    TERCEL_UNROLL
    for (int y = 0; y < T::kSize; ++y) {
      const bool has_row = y >= rows.begin && y < rows.end;
      int64_t offset = tile.origin + y * tile.row_stride + channel;
      Vector row[T::kSize];
      TERCEL_UNROLL
      for (int x = 0; x < T::kSize; ++x, offset += tile.pixel_stride) {
        row[x] =
            kInside || (has_row && x >= columns.begin && x < columns.end) ? part.load(tile.data + offset) : splat(0);
      }
      // A tile has more rows than the processor follows by itself.
      TERCEL_UNROLL
      for (int x = 0; x < kTile; ++x, offset += tile.pixel_stride) __builtin_prefetch(tile.data + offset, 0, 2);
      T::input(row, by_row[y]);
    }
    TERCEL_UNROLL
    for (int x = 0; x < T::kSize; ++x) {
      Vector column[T::kSize];
      Vector transformed[T::kSize];
      TERCEL_UNROLL
      for (int y = 0; y < T::kSize; ++y) column[y] = by_row[y][x];
      T::input(column, transformed);
      TERCEL_UNROLL
      for (int y = 0; y < T::kSize; ++y) store(transformed[y], matrices + (y * T::kSize + x) * place_stride + channel);
    }
  }
}

template <int kTile, int kTaps>
void transform_input(const WinogradTiles& job) {
  for_each_input_tile<kTile, kTaps <= 4, kTaps>(
      job, [&](const Image& tile, Range rows, Range columns, auto is_inside, float* matrices) HWY_ATTR {
        transform_input_tile<kTile, kTaps, is_inside>(tile, rows, columns, job.box.channels.size(), matrices,
                                                      job.place_stride);
      });
}

template <int kTile, int kTaps>
void transform_output(const WinogradTiles& given, const float* bias, const Finish& finish) {
  using T = Transforms<kTile, kTaps>;
  const WinogradTiles job = given;
  const bool adds = finish.addend != nullptr;
  const Image addend = adds ? *finish.addend : job.image;
  const Vector low = splat(finish.low);
  const Vector high = splat(finish.high);
  const int64_t channels = job.box.channels.size();

  for_each_tile<kTile>(job, [&](int64_t image_top, int64_t top, int64_t left, const float* matrices) HWY_ATTR {
    const int64_t rows = std::min<int64_t>(kTile, job.box.rows.end - top);
    const int64_t columns = job.box.columns.end - left;
    for (int64_t channel = 0; channel < channels; channel += kLanes) {
      const Part part(channels - channel);
      Vector by_column[T::kSize][kTile];
      TERCEL_UNROLL
      for (int x = 0; x < T::kSize; ++x) {
        Vector column[T::kSize];
        TERCEL_UNROLL
        for (int y = 0; y < T::kSize; ++y)
          column[y] = part.load(matrices + (y * T::kSize + x) * job.place_stride + channel);
        T::output(column, by_column[x]);
      }
      const Vector offset = part.load(bias + channel);
      TERCEL_UNROLL
      for (int y = 0; y < kTile; ++y) {
        if (y >= rows) break;
        Vector row[T::kSize];
        Vector sums[kTile];
        TERCEL_UNROLL
        for (int x = 0; x < T::kSize; ++x) row[x] = by_column[x][y];
        // The point 1 counts once in every result.
        row[1] = row[1] + offset;
        T::output(row, sums);
        const float* from = addend.at(image_top + top + y, left, job.box.channels.begin + channel);
        float* to = job.image.at(image_top + top + y, left, job.box.channels.begin + channel);
        TERCEL_UNROLL
        for (int x = 0; x < kTile; ++x) {
          if (x >= columns) break;
          if (adds) sums[x] = sums[x] + part.load(from + x * addend.pixel_stride);
          part.store(clamped(sums[x], low, high), to + x * job.image.pixel_stride);
        }
      }
    }
  });
}

template <int kTile, int kTaps = 3>
constexpr WinogradKernels kKernelsFor{kTile,
                                      kTaps,
                                      transform_weights<kTile, kTaps>,
                                      kTaps == 3 ? recover_weights<kTile> : nullptr,
                                      transform_input<kTile, kTaps>,
                                      transform_output<kTile, kTaps>};

}  // namespace

void add_winograd(Kernels& kernels) {
  kernels.winograd = {kKernelsFor<2>,    kKernelsFor<4>,    kKernelsFor<6>,
                      kKernelsFor<5, 4>, kKernelsFor<4, 5>, kKernelsFor<2, 7>};
}

}  // namespace tercel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
