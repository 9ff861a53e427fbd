// The transforms of Winograd's minimal filtering, F(m, 3).
//
// A tile's polynomial is evaluated at 0, at m / 2 pairs of points +p and -p, and at infinity, in that order. The two
// points of a pair share their even and their odd terms, which halves the work.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/kernels/winograd.cpp"
#include <hwy/foreach_target.h>

#include "devices/cpu/kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::cpu::HWY_NAMESPACE {
namespace {

// The points nearest to 1 in size that are powers of two, which keeps the rounding error small.
constexpr float kPoints[] = {1, 2, 0.5F};

/// The coefficients, lowest first, of the product of (s - p * p) over all pairs but `skipped`.
template <int kPairs>
constexpr std::array<float, kPairs + 1> vanishing(int skipped) {
  std::array<float, kPairs + 1> product{1};
  for (int pair = 0; pair < kPairs; ++pair) {
    if (pair == skipped) continue;
    for (int power = kPairs; power >= 0; --power) {
      product[power] = (power > 0 ? product[power - 1] : 0) - kPoints[pair] * kPoints[pair] * product[power];
    }
  }
  return product;
}

/// sum + factor * x, for a factor that is known once loops are unrolled.
HWY_INLINE Vector plus_times(Vector sum, float factor, Vector x) {
  if (factor == 1) return sum + x;
  return factor == -1 ? sum - x : hn::MulAdd(splat(factor), x, sum);
}

template <int kTile>
struct Transforms {
  static constexpr int kSize = kTile + 2;
  static constexpr int kPairs = kTile / 2;

  /// Entry `kPairs` leaves out no pair.
  static constexpr auto kVanishing = [] {
    std::array<std::array<float, kPairs + 1>, kPairs + 1> all{};
    for (int skipped = 0; skipped <= kPairs; ++skipped) all[skipped] = vanishing<kPairs>(skipped);
    return all;
  }();

  static constexpr auto kPowers = [] {
    std::array<std::array<float, kTile>, kPairs> powers{};
    for (int pair = 0; pair < kPairs; ++pair) {
      powers[pair][0] = 1;
      for (int power = 1; power < kTile; ++power) powers[pair][power] = powers[pair][power - 1] * kPoints[pair];
    }
    return powers;
  }();

  /// For each pair, the reciprocal of the product of its distances to all the other finite points.
  static constexpr auto kScales = [] {
    std::array<float, kPairs> scales{};
    for (int pair = 0; pair < kPairs; ++pair) {
      const double square = kPoints[pair] * kPoints[pair];
      double product = 2 * square;
      for (int other = 0; other < kPairs; ++other)
        product *= other == pair ? 1 : square - kPoints[other] * kPoints[other];
      scales[pair] = static_cast<float>(1 / product);
    }
    return scales;
  }();

  /// Every second element from `first` on, weighted by a polynomial whose leading coefficient is 1.
  static HWY_INLINE Vector weighted(const Vector (&in)[kSize], int first, int skipped) {
    const int degree = skipped == kPairs ? kPairs : kPairs - 1;
    Vector sum = in[first + 2 * degree];
    TERCEL_UNROLL
    for (int power = 0; power < kPairs; ++power) {
      if (power < degree) sum = plus_times(sum, kVanishing[skipped][power], in[first + 2 * power]);
    }
    return sum;
  }

  static HWY_INLINE void input(const Vector (&in)[kSize], Vector (&out)[kSize]) {
    out[0] = weighted(in, 0, kPairs);
    TERCEL_UNROLL
    for (int pair = 0; pair < kPairs; ++pair) {
      const Vector even = weighted(in, 2, pair);
      const Vector odd = weighted(in, 1, pair);
      out[2 * pair + 1] = plus_times(even, kPoints[pair], odd);
      out[2 * pair + 2] = plus_times(even, -kPoints[pair], odd);
    }
    out[kSize - 1] = weighted(in, 1, kPairs);
  }

  static HWY_INLINE void weights(Vector first, Vector second, Vector third, Vector (&out)[kSize]) {
    out[0] = first * splat(1 / kVanishing[kPairs][0]);
    TERCEL_UNROLL
    for (int pair = 0; pair < kPairs; ++pair) {
      const Vector even = plus_times(first, kPoints[pair] * kPoints[pair], third);
      out[2 * pair + 1] = plus_times(even, kPoints[pair], second) * splat(kScales[pair]);
      out[2 * pair + 2] = plus_times(even, -kPoints[pair], second) * splat(kScales[pair]);
    }
    out[kSize - 1] = third;
  }

  static HWY_INLINE void output(const Vector (&in)[kSize], Vector (&out)[kTile]) {
    TERCEL_UNROLL
    for (int pair = 0; pair < kPairs; ++pair) {
      const Vector by_parity[] = {in[2 * pair + 1] + in[2 * pair + 2], in[2 * pair + 1] - in[2 * pair + 2]};
      TERCEL_UNROLL
      for (int power = 0; power < kTile; ++power) {
        out[power] =
            pair == 0 ? by_parity[power % 2] : plus_times(out[power], kPowers[pair][power], by_parity[power % 2]);
      }
    }
    out[0] = out[0] + in[0];
    out[kTile - 1] = out[kTile - 1] + in[kSize - 1];
  }
};

template <int kTile>
void transform_weights(const float* packed, int64_t depth, int64_t width, float* transformed, int64_t place_stride) {
  using T = Transforms<kTile>;
  for (int64_t k = 0; k < depth; ++k) {
    for (int64_t channel = 0; channel < width; channel += kLanes) {
      const Part part(width - channel);
      Vector by_row[3][T::kSize];
      for (int row = 0; row < 3; ++row) {
        const float* taps = packed + (k * 9 + row * 3) * width + channel;
        T::weights(part.load(taps), part.load(taps + width), part.load(taps + 2 * width), by_row[row]);
      }
      for (int x = 0; x < T::kSize; ++x) {
        Vector column[T::kSize];
        T::weights(by_row[0][x], by_row[1][x], by_row[2][x], column);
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
template <int kTile, bool kInside>
HWY_INLINE void transform_input_tile(const Image& tile, Range rows, Range columns, int64_t channels, float* matrices,
                                     int64_t place_stride) {
  using T = Transforms<kTile>;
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

/// Calls `body(top, left, matrices)` for each tile.
template <int kTile, class Body>
HWY_INLINE void for_each_tile(const WinogradTiles& job, const Body& body) {
  int64_t down = job.tiles.begin / job.tiles_across;
  int64_t across = job.tiles.begin % job.tiles_across;
  for (int64_t tile = 0; tile < job.tiles.size(); ++tile) {
    body(job.box.rows.begin + down * kTile, job.box.columns.begin + across * kTile,
         job.matrices + tile * job.tile_stride);
    if (++across == job.tiles_across) across = 0, ++down;
  }
}

template <int kTile>
void transform_input(const WinogradTiles& job) {
  // A tile that overhangs the box must not read what no result needs: it may not have been computed.
  const Range all_rows = job.box.rows.within({0, job.valid.rows});
  const Range all_columns = job.box.columns.within({0, job.valid.columns});
  for_each_tile<kTile>(job, [&](int64_t top, int64_t left, float* matrices) HWY_ATTR {
    constexpr Range kAll{0, kTile + 2};
    const Range rows = kAll.within({all_rows.begin - top, all_rows.end - top});
    const Range columns = kAll.within({all_columns.begin - left, all_columns.end - left});
    const Image tile = job.image.from(top, left, job.box.channels.begin);
    if (rows == kAll && columns == kAll) {
      transform_input_tile<kTile, true>(tile, rows, columns, job.box.channels.size(), matrices, job.place_stride);
    } else {
      transform_input_tile<kTile, false>(tile, rows, columns, job.box.channels.size(), matrices, job.place_stride);
    }
  });
}

template <int kTile>
void transform_output(const WinogradTiles& given, const float* bias, const Finish& finish) {
  using T = Transforms<kTile>;
  const WinogradTiles job = given;
  const bool adds = finish.addend != nullptr;
  const Image addend = adds ? *finish.addend : job.image;
  const Vector low = splat(finish.low);
  const Vector high = splat(finish.high);
  const int64_t channels = job.box.channels.size();

  for_each_tile<kTile>(job, [&](int64_t top, int64_t left, const float* matrices) HWY_ATTR {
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
        const float* from = addend.at(top + y, left, job.box.channels.begin + channel);
        float* to = job.image.at(top + y, left, job.box.channels.begin + channel);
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

template <int kTile>
constexpr WinogradKernels kKernelsFor{kTile, transform_weights<kTile>, recover_weights<kTile>, transform_input<kTile>,
                                      transform_output<kTile>};

}  // namespace

void add_winograd(Kernels& kernels) { kernels.winograd = {kKernelsFor<2>, kKernelsFor<4>, kKernelsFor<6>}; }

}  // namespace tercel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
