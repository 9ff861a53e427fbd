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
  Decoded decoded{.candidates = ScoredBoxes(head).candidates(head.min_score, 1)};
  for (Candidate& each : decoded.candidates) each.box = head.in_pixels(each.box);
  return decoded;
}

}  // namespace tercel::decoders
