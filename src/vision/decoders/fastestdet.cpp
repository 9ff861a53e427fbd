// FastestDet: one grid, whose planes are objectness, the centre's offset before a tanh, the size as a fraction before a
// sigmoid, and the probability of each class.

#include "base/shape.h"
#include "vision/decoders/families.h"

namespace tercel::decoders {
namespace {

const HeadOutput* grid_of(const Head& head) { return head.shaped({1, Head::kAny, Head::kAny, Head::kAny}); }

}  // namespace

Match match_fastestdet(const Head& head) {
  const HeadOutput* grid = grid_of(head);
  if (grid == nullptr || grid->shape[1] < 6) return {};
  constexpr int kStride = 16;
  if (grid->shape[2] != ceil_div(head.height, kStride) || grid->shape[3] != ceil_div(head.width, kStride)) return {};
  const bool is_whole = head.height % kStride == 0 && head.width % kStride == 0;
  return Match::of(is_whole && head.outputs.size() == 1 && grid->shape[2] * grid->shape[3] > 1, grid->shape[1] - 5);
}

Decoded decode_fastestdet(const Head& head) {
  constexpr float kObjectnessWeight = 0.6F;
  const HeadOutput& grid = *grid_of(head);
  const int64_t rows = grid.shape[2], columns = grid.shape[3], cells = rows * columns;
  // Below this, even a certain class would not lift the score far enough.
  const float min_objectness = std::pow(head.min_score, 1 / kObjectnessWeight);
  Decoded decoded;
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      const float* cell = grid.values + row * columns + column;
      if (!(cell[0] >= min_objectness)) continue;
      const BestClass best = best_class(cell + 5 * cells, grid.shape[1] - 5, cells);
      const float score = std::pow(cell[0], kObjectnessWeight) * std::pow(best.score, 1 - kObjectnessWeight);
      const float x = (column + std::tanh(cell[cells])) / columns, y = (row + std::tanh(cell[2 * cells])) / rows;
      const Box box = box_around(x, y, logistic(cell[3 * cells]), logistic(cell[4 * cells]));
      decoded.candidates.push_back({head.in_pixels(box), score, best.id});
    }
  }
  return decoded;
}

}  // namespace tercel::decoders
