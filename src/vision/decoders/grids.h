#pragma once

// The grids of a feature pyramid, and outputs that have some values for each of their cells.

#include <span>

#include "vision/decoders/decoder.h"

namespace tercel::decoders {

struct Grid {
  Grid(const Head& head, int cell_side);

  int64_t cells() const { return rows * columns; }
  /// In pixels, for a place that is counted in cells from a cell's corner.
  Point place(int64_t cell, float across, float down) const;

  int stride;
  int64_t rows;
  int64_t columns;
};

/// The usual pyramid that has so many cells in all, finest first, or none.
std::vector<Grid> pyramid_of(const Head& head, int64_t count);

/// An output, as `length` values for each of a grid's cells, or for each anchor in each cell.
struct CellValues {
  const float* of(int64_t cell) const { return output->values + cell * cell_step; }
  float at(int64_t cell, int64_t index) const { return of(cell)[index * step]; }

  const HeadOutput* output;
  int64_t length;
  int64_t cell_step;
  int64_t step;
};

/// A grid, and the outputs that lie on it, in the model's order.
struct Level {
  Grid grid;
  std::vector<CellValues> parts;
};

enum class Arrangement {
  rows,    ///< [1, cells * anchors, length], or that without the 1.
  planes,  ///< [1, length, rows, columns].
  pixels,  ///< [1, rows, columns, length].
};

/// Two or more levels, each with half the side of the one before and with parts of the same lengths. There are none
/// unless they account for every output.
std::vector<Level> levels_of(const Head& head, Arrangement arrangement, int64_t anchors = 1);

/// From its distances to the left, top, right and bottom.
inline Box box_about(Point point, std::span<const float, 4> sides, float unit) {
  return {point.x - sides[0] * unit, point.y - sides[1] * unit, point.x + sides[2] * unit, point.y + sides[3] * unit};
}

/// The same, where each distance is the mean of a distribution over `bins` whole numbers, given as logits `step` apart.
Box box_of_bins(Point point, const float* logits, int64_t bins, int64_t step, float unit);

/// Whether none lies outside 0..1 by more than quantising explains.
bool are_probabilities(std::span<const float> values);

}  // namespace tercel::decoders
