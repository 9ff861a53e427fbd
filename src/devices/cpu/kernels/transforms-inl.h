// The transforms of Winograd's minimal filtering, F(m, r).
//
// A tile's polynomial is evaluated at 0, at some pairs of points +p and -p, and at infinity, in that order. The two
// points of a pair share their even and their odd terms, which halves the work.

#if defined(TERCEL_CPU_TRANSFORMS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TERCEL_CPU_TRANSFORMS_INL_H
#undef TERCEL_CPU_TRANSFORMS_INL_H
#else
#define TERCEL_CPU_TRANSFORMS_INL_H
#endif

#include "devices/cpu/kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::cpu::HWY_NAMESPACE {

// The points nearest to 1 in size that are powers of two, which keeps the rounding error small.
inline constexpr float kPoints[] = {1, 2, 0.5F};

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
template <class V>
HWY_INLINE V plus_times(V sum, float factor, V x) {
  if (factor == 1) return sum + x;
  if (factor == -1) return sum - x;
  if constexpr (std::is_same_v<V, Vector>) {
    return hn::MulAdd(splat(factor), x, sum);
  } else {
    return sum + x * hn::Set(hn::DFromV<V>(), static_cast<hn::TFromV<V>>(static_cast<int>(factor)));
  }
}

/// With the first two pairs, the input and output transforms have whole factors, and take integers too.
template <int kTile, int kTaps = 3>
struct Transforms {
  static constexpr int kSize = kTile + kTaps - 1;
  static constexpr int kPairs = kSize / 2 - 1;

  /// Entry `kPairs` leaves out no pair.
  static constexpr auto kVanishing = [] {
    std::array<std::array<float, kPairs + 1>, kPairs + 1> all{};
    for (int skipped = 0; skipped <= kPairs; ++skipped) all[skipped] = vanishing<kPairs>(skipped);
    return all;
  }();

  static constexpr auto kPowers = [] {
    std::array<std::array<float, kSize>, kPairs> powers{};
    for (int pair = 0; pair < kPairs; ++pair) {
      powers[pair][0] = 1;
      for (int power = 1; power < kSize; ++power) powers[pair][power] = powers[pair][power - 1] * kPoints[pair];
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
  template <class V>
  static HWY_INLINE V weighted(const V (&in)[kSize], int first, int skipped) {
    const int degree = skipped == kPairs ? kPairs : kPairs - 1;
    V sum = in[first + 2 * degree];
    TERCEL_UNROLL
    for (int power = 0; power < kPairs; ++power) {
      if (power < degree) sum = plus_times(sum, kVanishing[skipped][power], in[first + 2 * power]);
    }
    return sum;
  }

  template <class V>
  static HWY_INLINE void input(const V (&in)[kSize], V (&out)[kSize]) {
    out[0] = weighted(in, 0, kPairs);
    TERCEL_UNROLL
    for (int pair = 0; pair < kPairs; ++pair) {
      const V even = weighted(in, 2, pair);
      const V odd = weighted(in, 1, pair);
      out[2 * pair + 1] = plus_times(even, kPoints[pair], odd);
      out[2 * pair + 2] = plus_times(even, -kPoints[pair], odd);
    }
    out[kSize - 1] = weighted(in, 1, kPairs);
  }

  static HWY_INLINE void weights(const Vector (&taps)[kTaps], Vector (&out)[kSize]) {
    out[0] = taps[0] * splat(1 / kVanishing[kPairs][0]);
    TERCEL_UNROLL
    for (int pair = 0; pair < kPairs; ++pair) {
      Vector by_parity[] = {taps[0], taps[1]};
      TERCEL_UNROLL
      for (int tap = 2; tap < kTaps; ++tap)
        by_parity[tap % 2] = plus_times(by_parity[tap % 2], kPowers[pair][tap / 2 * 2], taps[tap]);
      out[2 * pair + 1] = plus_times(by_parity[0], kPoints[pair], by_parity[1]) * splat(kScales[pair]);
      out[2 * pair + 2] = plus_times(by_parity[0], -kPoints[pair], by_parity[1]) * splat(kScales[pair]);
    }
    out[kSize - 1] = taps[kTaps - 1];
  }

  template <class V>
  static HWY_INLINE void output(const V (&in)[kSize], V (&out)[kTile]) {
    TERCEL_UNROLL
    for (int pair = 0; pair < kPairs; ++pair) {
      const V by_parity[] = {in[2 * pair + 1] + in[2 * pair + 2], in[2 * pair + 1] - in[2 * pair + 2]};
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

/// Calls `body(image_top, top, left, matrices)` for each tile.
template <int kTile, class Body>
HWY_INLINE void for_each_tile(const WinogradTiles& job, const Body& body) {
  int64_t image_top = job.tiles.begin / job.tiles_across / job.tiles_down * job.image_rows;
  int64_t down = job.tiles.begin / job.tiles_across % job.tiles_down;
  int64_t across = job.tiles.begin % job.tiles_across;
  for (int64_t tile = 0; tile < job.tiles.size(); ++tile) {
    body(image_top, job.box.rows.begin + down * kTile, job.box.columns.begin + across * kTile,
         job.matrices + tile * job.tile_stride);
    if (++across == job.tiles_across) across = 0, ++down;
    if (down == job.tiles_down) down = 0, image_top += job.image_rows;
  }
}

/// Calls `body(tile, rows, columns, is_inside, matrices)`, with the parts of each tile that lie inside the image.
/// Without `kTellsInside`, no tile is said to be wholly inside, which halves the code.
template <int kTile, bool kTellsInside = true, int kTaps = 3, class Body>
HWY_INLINE void for_each_input_tile(const WinogradTiles& job, const Body& body) {
  // A tile that overhangs the box must not read what no result needs: it may not have been computed.
  const Range all_rows = job.box.rows.within({0, job.valid.rows});
  const Range all_columns = job.box.columns.within({0, job.valid.columns});
  for_each_tile<kTile>(job, [&](int64_t image_top, int64_t top, int64_t left, float* matrices) HWY_ATTR {
    constexpr Range kAll{0, kTile + kTaps - 1};
    const Range rows = kAll.within({all_rows.begin - top, all_rows.end - top});
    const Range columns = kAll.within({all_columns.begin - left, all_columns.end - left});
    const Image tile = job.image.from(image_top + top, left, job.box.channels.begin);
    if (kTellsInside && kLanes > 1 && rows == kAll && columns == kAll) {
      body(tile, rows, columns, std::true_type(), matrices);
    } else {
      body(tile, rows, columns, std::false_type(), matrices);
    }
  });
}

}  // namespace tercel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
