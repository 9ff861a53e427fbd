// An SSD without its suppression, such as UltraFace: for each prior, the probabilities of the background and of each
// class, and corners as fractions.

#include "vision/decoders/scored_boxes.h"
#include "vision/decoders/yolo.h"

namespace tercel::decoders {

Match match_scores_with_boxes(const Head& head) {
  const ScoredBoxes priors(head);
  // With a row for each cell, as in YOLO-NAS, boxes are in pixels and no class is the background.
  if (priors.length < 2 || counts_cells(head, priors.count)) return {};
  const bool is_named = head.named("scores") && head.named("boxes");
  Match result = Match::offered_if(head.outputs.size() == 2, is_named, priors.length);
  result.may_be_foreign = !is_named;
  return result;
}

Decoded decode_scores_with_boxes(const Head& head) {
  const ScoredBoxes priors(head);
  Decoded decoded;
  for (int64_t i = 0; i < priors.count; ++i) {
    const float* box = priors.boxes + 4 * i;
    for (int c = 1; c < priors.length; ++c) {
      const float score = priors.scores[i * priors.length + c];
      if (score > head.min_score)
        decoded.candidates.push_back({head.in_pixels({box[0], box[1], box[2], box[3]}), score, c});
    }
  }
  return decoded;
}

}  // namespace tercel::decoders
