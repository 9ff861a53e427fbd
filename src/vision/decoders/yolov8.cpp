// YOLOv8 and later: a column for each cell, with centre and size in pixels, class scores, and then a mask's
// coefficients, keypoints or an angle. Some exports give the first four rows as an output of their own.

#include "vision/decoders/yolo.h"

namespace tercel::decoders {
namespace {

struct Columns {
  int64_t count = 0;
  int64_t classes = 0;
  const HeadOutput* boxes = nullptr;
  const HeadOutput* scores = nullptr;
  int64_t first_score_row = 0;
};

Columns columns_of(const Head& head, Extra extra) {
  const HeadOutput* boxes = head.shaped({1, 4, Head::kAny});
  const HeadOutput* scores = head.shaped({1, Head::kAny, boxes ? boxes->shape[2] : Head::kAny}, boxes);
  if (scores == nullptr) return {};
  const int64_t first = boxes ? 0 : 4;
  return {scores->shape[2], scores->shape[1] - first - values_in(head, extra), boxes ? boxes : scores, scores, first};
}

/// Keypoints and an angle look like more classes. Labels tell them apart, but are too often one short to prove an
/// angle. Without labels, the rivals are the models that people have: poses of one class, and angles for DOTA's 15.
bool is_plausible(const Head& head, Extra extra) {
  const int64_t posed = columns_of(head, Extra::pose).classes, turned = columns_of(head, Extra::angle).classes;
  const bool may_pose = head.labels == 0 ? posed == 1 : posed == head.labels;
  const bool may_turn = turned == 15 && (head.labels == 0 || head.labels == turned);
  if (extra == Extra::mask) return head.labels == 0 || !may_pose;
  return extra == Extra::pose ? may_pose : may_turn;
}

}  // namespace

Match match_yolov8(const Head& head, Extra extra) {
  const Columns columns = columns_of(head, extra);
  if (columns.classes < 1 || !may_count_cells(head, columns.count)) return {};
  const bool suits = is_plausible(head, extra);
  const bool has_others = head.outputs.size() > 3;  // Than boxes, scores and prototypes.
  return Match::offered_if(suits && !has_others, suits && counts_cells(head, columns.count), columns.classes);
}

Decoded decode_yolov8(const Head& head, Extra extra) {
  const Columns columns = columns_of(head, extra);
  const int64_t count = columns.count;
  const float* scores = columns.scores->values + columns.first_score_row * count;
  const float* extras = scores + columns.classes * count;
  Decoded decoded{{}, read_details(head, extra, extras, 1, count)};
  const std::vector<float> maxima = column_maxima(scores, columns.classes, count);
  for (int64_t i = 0; i < count; ++i) {
    if (!(maxima[i] > head.min_score)) continue;
    const BestClass best = best_class(scores + i, columns.classes, count);
    const float* box = columns.boxes->values + i;
    decoded.candidates.push_back(
        {box_around(box[0], box[count], box[2 * count], box[3 * count]), best.score, best.id, i});
    if (extra == Extra::angle) decoded.candidates.back().angle = extras[i];
  }
  return decoded;
}

}  // namespace tercel::decoders
