// Finished objects in three outputs, with corners in pixels: torchvision's detectors, and RT-DETR and D-FINE as their
// authors export them.

#include "base/elements.h"
#include "vision/decoders/families.h"

namespace tercel::decoders {

Match match_labelled_boxes(const Head& head) {
  const HeadOutput *boxes = head.named("boxes"), *labels = head.named("labels"), *scores = head.named("scores");
  if (!boxes || !labels || !scores || labels->shape != scores->shape || scores->shape.rank() > 2) return {};
  Shape expected = scores->shape;
  expected.push_back(4);
  return boxes->shape == expected ? Match::of(true) : Match();
}

Decoded decode_labelled_boxes(const Head& head) {
  const HeadOutput &boxes = *head.named("boxes"), &labels = *head.named("labels"), &scores = *head.named("scores");
  Decoded decoded;
  for (int64_t i = 0, count = scores.shape.elements(); i < count; ++i) {
    const float* box = boxes.values + 4 * i;
    decoded.candidates.push_back({{box[0], box[1], box[2], box[3]}, scores.values[i], convert<int>(labels.values[i])});
  }
  return decoded;
}

}  // namespace tercel::decoders
