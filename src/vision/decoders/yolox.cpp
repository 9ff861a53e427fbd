// A row for each cell, with a box, objectness and class scores. YOLOX counts the centre in cells from the cell's
// corner, and gives the logarithm of the size. YOLOv6 gives both in pixels, as YOLOX can be exported to do.

#include "vision/decoders/grids.h"
#include "vision/decoders/yolo.h"

namespace tercel::decoders {
namespace {

const HeadOutput* cell_rows(const Head& head) {
  const HeadOutput* rows = head.shaped({1, Head::kAny, Head::kAny});
  return rows != nullptr && rows->shape[2] > 5 && head.outputs.size() == 1 ? rows : nullptr;
}

Match match_cell_rows(const Head& head, bool in_pixels) {
  const HeadOutput* rows = cell_rows(head);
  const std::vector<Grid> grids = rows != nullptr ? pyramid_of(head, rows->shape[1]) : std::vector<Grid>();
  if (grids.empty()) return {};
  const int64_t length = rows->shape[2];
  // It may as well have a column for each cell, as YOLOv8's output has.
  if (counts_cells(head, length)) return Match::of(false, length - 5);
  return Match::by_values(head, length - 5, [&] {
    // The finest grid's last cell is far from the origin in pixels, and at it in cells.
    const std::span last(rows->values + (grids[0].cells() - 1) * length, length);
    return are_probabilities(last.subspan(4)) && in_pixels == (4 * (last[0] + last[1]) > head.width + head.height);
  });
}

Decoded decode_cell_rows(const Head& head, Box (*box_in)(const float* row, const Grid& grid, int64_t cell)) {
  const HeadOutput& rows = *cell_rows(head);
  const float* row = rows.values;
  Decoded decoded;
  for (const Grid& grid : pyramid_of(head, rows.shape[1])) {
    for (int64_t cell = 0; cell < grid.cells(); ++cell, row += rows.shape[2]) {
      if (!(row[4] > head.min_score)) continue;
      const BestClass best = best_class(row + 5, rows.shape[2] - 5);
      if (row[4] * best.score > head.min_score)
        decoded.candidates.push_back({box_in(row, grid, cell), row[4] * best.score, best.id});
    }
  }
  return decoded;
}

}  // namespace

Match match_yolox(const Head& head) { return match_cell_rows(head, false); }

Decoded decode_yolox(const Head& head) {
  return decode_cell_rows(head, [](const float* row, const Grid& grid, int64_t cell) {
    const Point center = grid.place(cell, row[0], row[1]);
    return box_around(center.x, center.y, std::exp(row[2]) * grid.stride, std::exp(row[3]) * grid.stride);
  });
}

Match match_yolov6(const Head& head) {
  Match result = match_cell_rows(head, true);
  result.may_be_foreign = head.named("outputs") == nullptr;
  // YOLOv8's output is sometimes transposed, and its first class would then pass for objectness.
  if (result.may_be_foreign && head.has_values() && head.labels != result.classes)
    result.degree = std::min(result.degree, Match::plausible);
  return result;
}

Decoded decode_yolov6(const Head& head) {
  return decode_cell_rows(
      head, [](const float* row, const Grid&, int64_t) { return box_around(row[0], row[1], row[2], row[3]); });
}

}  // namespace tercel::decoders
