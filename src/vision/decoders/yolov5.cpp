// The original YOLOv5: a row for each of three anchors in each cell, with centre and size in pixels, objectness, class
// scores and perhaps a mask's coefficients.

#include "vision/decoders/yolo.h"

namespace tercel::decoders {
namespace {

const HeadOutput* yolov5_rows(const Head& head) { return head.shaped({1, Head::kAny, Head::kAny}); }

int64_t classes_in(const Head& head) { return yolov5_rows(head)->shape[2] - 5 - values_in(head, Extra::mask); }

}  // namespace

Match match_yolov5(const Head& head) {
  if (!yolov5_rows(head) || classes_in(head) < 1) return {};
  const int64_t count = yolov5_rows(head)->shape[1];
  if (counts_cells(head, count)) return {};  // One row for each cell is YOLOX's or YOLOv6's layout.
  constexpr int kUsualAnchors = 3, kMostAnchors = 6;
  if (count % kUsualAnchors == 0 && counts_cells(head, count / kUsualAnchors)) return {Match::likely, classes_in(head)};
  for (int anchors = 2; anchors <= kMostAnchors; ++anchors) {
    if (count % anchors == 0 && may_count_cells(head, count / anchors)) return {Match::possible, classes_in(head)};
  }
  return {};
}

Decoded decode_yolov5(const Head& head) {
  const HeadOutput& rows = *yolov5_rows(head);
  const int64_t classes = classes_in(head), length = rows.shape[2];
  Decoded decoded{{}, read_details(head, Extra::mask, rows.values + 5 + classes, length, 1)};
  for (int64_t i = 0; i < rows.shape[1]; ++i) {
    const float* row = rows.values + i * length;
    if (!(row[4] > head.min_score)) continue;
    const BestClass best = best_class(row + 5, classes);
    decoded.candidates.push_back({box_around(row[0], row[1], row[2], row[3]), row[4] * best.score, best.id, i});
  }
  return decoded;
}

}  // namespace tercel::decoders
