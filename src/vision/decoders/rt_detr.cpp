// Ultralytics' RT-DETR: a row for each query, with centre and size as fractions. A score and a class follow, or in
// older exports a score for each class.

#include "base/elements.h"
#include "vision/decoders/yolo.h"

namespace tercel::decoders {
namespace {

const HeadOutput* rt_detr_rows(const Head& head) {
  const HeadOutput* rows = head.shaped({1, Head::kAny, Head::kAny});
  return rows != nullptr && rows->shape[2] > 4 && head.outputs.size() == 1 ? rows : nullptr;
}

Decoded decode(const Head& head, BestClass (*class_in)(const float* values, int64_t count)) {
  const HeadOutput& rows = *rt_detr_rows(head);
  Decoded decoded;
  for (int64_t i = 0; i < rows.shape[1]; ++i) {
    const float* row = rows.values + i * rows.shape[2];
    const BestClass best = class_in(row + 4, rows.shape[2] - 4);
    decoded.candidates.push_back({head.in_pixels(box_around(row[0], row[1], row[2], row[3])), best.score, best.id});
  }
  return decoded;
}

}  // namespace

Match match_rt_detr(const Head& head) {
  const HeadOutput* rows = rt_detr_rows(head);
  return rows != nullptr && rows->shape[2] == 6 ? Match{as_shortlist(head, rows->shape[1])} : Match();
}

Decoded decode_rt_detr(const Head& head) {
  return decode(head, [](const float* values, int64_t) { return BestClass{convert<int>(values[1]), values[0]}; });
}

Match match_rt_detr_scores(const Head& head) {
  const HeadOutput* rows = rt_detr_rows(head);
  if (rows == nullptr || as_shortlist(head, rows->shape[1]) == Match::impossible) return {};
  constexpr int64_t kUsualQueries = 300;
  const int64_t classes = rows->shape[2] - 4;
  const bool is_usual = rows->shape[1] == kUsualQueries && !counts_cells(head, rows->shape[2]);
  return Match::offered_if(is_usual, is_usual && (head.labels == 0 || head.labels == classes), classes);
}

Decoded decode_rt_detr_scores(const Head& head) {
  return decode(head, [](const float* values, int64_t count) { return best_class(values, count); });
}

}  // namespace tercel::decoders
