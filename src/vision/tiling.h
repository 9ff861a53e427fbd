#pragma once

#include <vector>

#include "base/dtype.h"
#include "tercel/preprocess.h"

namespace tercel {

/// A tile's share in each pixel of a stretch of the result, along one axis.
struct TileWeights {
  int64_t tile_start = 0;
  int64_t first = 0;
  std::vector<float> values;
};

/// How tiles cover one axis of a picture. They are spread evenly, and the outer ones end where the picture does, so
/// that a model meets its borders as it would in one piece. The middle half of the overlap fades from one tile to the
/// next; the quarters beside it, which a tile's own border may have disturbed, are not used.
class Tiling {
 public:
  /// Tiles start at multiples of `stride`, and share at least `overlap`, which is no more than half of `tile`.
  Tiling(int64_t length, int64_t tile, int64_t overlap, int64_t stride);

  int64_t count() const { return std::ssize(starts_); }
  int64_t start(int64_t index) const { return starts_[index]; }

  /// In a result `scale` times as long. The weights of all tiles sum to 1 in every pixel.
  TileWeights weights(int64_t index, int64_t scale) const;

 private:
  int64_t length_;
  int64_t tile_;
  int64_t overlap_;
  std::vector<int64_t> starts_;
};

/// Fills the image `tile` from the image `whole`, starting at (x, y). Past its edges, the last pixels repeat.
void cut_tile(const Tensor& whole, Layout layout, int64_t x, int64_t y, const Tensor& tile);

/// Adds a weighted f32 image to its place in `whole`.
void add_tile(const Tensor& tile, Layout layout, const TileWeights& across, const TileWeights& down,
              const Tensor& whole);

}  // namespace tercel
