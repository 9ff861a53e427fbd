// YOLO-NAS, with corners in pixels. Without its suppression, it gives a box and class scores for each cell. With it,
// the flat format has a row for each object: the picture's place in the batch, the corners, the score and the class.

#include "base/elements.h"
#include "vision/decoders/scored_boxes.h"
#include "vision/decoders/yolo.h"

namespace tercel::decoders {

Match match_yolo_nas(const Head& head) {
  const ScoredBoxes cells(head);
  if (cells.length < 1 || !counts_cells(head, cells.count)) return {};
  // PP-YOLOE, DAMO-YOLO and RTMDet can end in the same way.
  const bool is_transformer = head.named("logits") != nullptr || head.named("dets") != nullptr;
  if (head.outputs.size() != 2 || is_transformer) return {Match::possible, cells.length, true};
  // YOLOv8 can have these shapes too, with centres and sizes.
  Match result = Match::by_values(head, cells.length, [&] {
    int64_t inverted = 0;
    for (int64_t row = 0; row < cells.count; ++row) inverted += cells.corners(row).x1 < cells.corners(row).x0 ? 1 : 0;
    return 10 * inverted < cells.count;
  });
  result.may_be_foreign = true;
  return result;
}

Decoded decode_yolo_nas(const Head& head) { return {.candidates = ScoredBoxes(head).candidates(head.min_score, 0)}; }

Match match_yolo_nas_flat(const Head& head) {
  const HeadOutput* rows = head.shaped({Head::kAny, 7});
  return rows != nullptr ? Match::of(rows->name.ends_with("flat_predictions")) : Match();
}

Decoded decode_yolo_nas_flat(const Head& head) {
  const HeadOutput& rows = *head.shaped({Head::kAny, 7});
  Decoded decoded;
  for (const float* row = rows.values; row != rows.values + rows.shape.elements(); row += 7) {
    if (row[0] == head.image)
      decoded.candidates.push_back({{row[1], row[2], row[3], row[4]}, row[5], convert<int>(row[6])});
  }
  return decoded;
}

}  // namespace tercel::decoders
