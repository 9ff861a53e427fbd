#include "vision/decoders/grids.h"

#include <algorithm>
#include <array>

#include "base/shape.h"

namespace tercel::decoders {
namespace {

std::optional<CellValues> on_grid(const HeadOutput& output, const Grid& grid, Arrangement arrangement,
                                  int64_t anchors) {
  const Shape& shape = output.shape;
  if (shape.rank() < 2) return {};
  const int64_t length = shape[arrangement == Arrangement::planes ? 1 : shape.rank() - 1];
  if (length < 1) return {};
  if (arrangement == Arrangement::planes)
    return shape == Shape{1, length, grid.rows, grid.columns}
               ? std::optional(CellValues{&output, length, 1, grid.cells()})
               : std::nullopt;
  const int64_t count = grid.cells() * anchors;
  const bool suits = arrangement == Arrangement::pixels
                         ? shape == Shape{1, grid.rows, grid.columns, length}
                         : shape == Shape{1, count, length} || shape == Shape{count, length};
  return suits ? std::optional(CellValues{&output, length, length, 1}) : std::nullopt;
}

}  // namespace

Grid::Grid(const Head& head, int cell_side)
    : stride(cell_side), rows(ceil_div(head.height, stride)), columns(ceil_div(head.width, stride)) {}

Point Grid::place(int64_t cell, float across, float down) const {
  const auto [row, column] = std::div(cell, columns);
  return {(column + across) * stride, (row + down) * stride};
}

std::vector<Grid> pyramid_of(const Head& head, int64_t count) {
  for (const int finest : {8, 4, 16}) {
    std::vector<Grid> grids;
    int64_t cells = 0;
    for (int stride = finest; stride <= 64; stride *= 2) {
      cells += grids.emplace_back(head, stride).cells();
      if (stride >= 32 && cells == count) return grids;
    }
  }
  return {};
}

std::vector<Level> levels_of(const Head& head, Arrangement arrangement, int64_t anchors) {
  constexpr int kFinest = 4, kCoarsest = 128;
  std::vector<Level> levels;
  size_t found = 0;
  for (int stride = kFinest; stride <= kCoarsest && found < head.outputs.size(); stride *= 2) {
    Level level{{head, stride}};
    for (const HeadOutput& output : head.outputs) {
      if (const auto part = on_grid(output, level.grid, arrangement, anchors)) level.parts.push_back(*part);
    }
    if (levels.empty() && level.parts.empty()) continue;
    if (!levels.empty() &&
        !std::ranges::equal(level.parts, levels[0].parts, {}, &CellValues::length, &CellValues::length))
      return {};
    found += levels.emplace_back(std::move(level)).parts.size();
  }
  return found == head.outputs.size() && levels.size() > 1 ? levels : std::vector<Level>();
}

Box box_of_bins(Point point, const float* logits, int64_t bins, int64_t step, float unit) {
  std::array<float, 4> sides{};
  for (float& side : sides) {
    const float peak = best_class(logits, bins, step).score;
    float total = 0;
    for (int64_t bin = 0; bin < bins; ++bin, logits += step) {
      const float weight = std::exp(*logits - peak);
      side += weight * bin;
      total += weight;
    }
    side /= total;
  }
  return box_about(point, sides, unit);
}

bool are_probabilities(std::span<const float> values) {
  return std::ranges::none_of(values, [](float value) { return value < -0.25F || value > 1.25F; });
}

}  // namespace tercel::decoders
