// Transformers' detectors: for each query, logits, and a centre and size as fractions. DETR's take a softmax, whose
// last class is "no object". Its successors' each take a sigmoid, and a query may count under several classes.

#include <algorithm>

#include "vision/decoders/scored_boxes.h"
#include "vision/decoders/yolo.h"

namespace tercel::decoders {
namespace {

Match match(const Head& head, int64_t classes) {
  const Match::Degree as_list = as_shortlist(head, ScoredBoxes(head).count);
  if (classes < 1 || as_list == Match::impossible) return {};
  const bool is_named = head.named("logits") != nullptr, labels_suit = head.labels == 0 || head.labels == classes;
  Match result = Match::offered_if(is_named || as_list == Match::likely, is_named && labels_suit, classes);
  result.may_be_foreign = !is_named;
  return result;
}

Box box_of(const Head& head, const float* box) { return head.in_pixels(box_around(box[0], box[1], box[2], box[3])); }

}  // namespace

Match match_detr(const Head& head) { return match(head, ScoredBoxes(head).length - 1); }

Decoded decode_detr(const Head& head) {
  const ScoredBoxes queries(head);
  Decoded decoded;
  for (int64_t i = 0; i < queries.count; ++i) {
    const float* logits = queries.scores + i * queries.length;
    const BestClass best = best_class(logits, queries.length - 1);
    float odds = 0;
    for (int64_t c = 0; c < queries.length; ++c) odds += std::exp(logits[c] - best.score);
    decoded.candidates.push_back({box_of(head, queries.boxes + 4 * i), 1 / odds, best.id});
  }
  return decoded;
}

Match match_detr_sigmoid(const Head& head) {
  Match result = match(head, ScoredBoxes(head).length);
  // Deformable and Conditional DETR, which take a mask, are scaled as DETR is, and RT-DETR and D-FINE are not.
  result.may_be_foreign |= head.has_pixel_mask;
  return result;
}

Match match_rf_detr(const Head& head) {
  const ScoredBoxes queries(head);
  const bool is_named = head.named("dets") != nullptr && head.named("labels") != nullptr;
  return is_named && queries.length > 0 ? Match::of(true, queries.length) : Match();
}

Decoded decode_detr_sigmoid(const Head& head) {
  const ScoredBoxes queries(head);
  const float min_logit = logit_of(head.min_score);
  Decoded decoded;
  std::vector<Candidate>& found = decoded.candidates;
  for (int64_t i = 0; i < queries.count; ++i) {
    for (int c = 0; c < queries.length; ++c) {
      const float logit = queries.scores[i * queries.length + c];
      if (logit > min_logit) found.push_back({box_of(head, queries.boxes + 4 * i), logistic(logit), c});
    }
  }
  // No more are kept than there are queries.
  if (std::ssize(found) > queries.count) {
    std::ranges::nth_element(found, found.begin() + queries.count, std::greater(), &Candidate::score);
    found.resize(queries.count);
  }
  return decoded;
}

}  // namespace tercel::decoders
