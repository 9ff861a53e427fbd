#pragma once

#include "vision/decoders/decoder.h"

namespace tercel::decoders {

/// A pair of outputs, [1, count, length] for the classes and [1, count, 4] for the boxes. Several layouts have these
/// shapes, so only names and labels tell them apart.
struct ScoredBoxes {
  int64_t count = 0;
  int64_t length = 0;  ///< 0 if there is no such pair.
  const float* scores = nullptr;
  const float* boxes = nullptr;

  explicit ScoredBoxes(const Head& head) {
    const HeadOutput* for_boxes = head.shaped({1, Head::kAny, 4});
    if (for_boxes == nullptr) return;
    const HeadOutput* for_scores = head.shaped({1, for_boxes->shape[1], Head::kAny}, for_boxes);
    if (for_scores == nullptr) return;
    // If both have rows of four, the scores come first unless a name says otherwise.
    if (for_scores->shape[2] == 4 && for_boxes->name.find("box") == std::string_view::npos && for_boxes->name != "dets")
      std::swap(for_boxes, for_scores);
    count = for_boxes->shape[1];
    length = for_scores->shape[2];
    scores = for_scores->values;
    boxes = for_boxes->values;
  }

  Box corners(int64_t row) const {
    return {boxes[4 * row], boxes[4 * row + 1], boxes[4 * row + 2], boxes[4 * row + 3]};
  }

  /// For boxes that are corners. A row counts under each class from `first_class` on that scores enough.
  std::vector<Candidate> candidates(float min_score, int first_class) const {
    std::vector<Candidate> found;
    for (int64_t row = 0; row < count; ++row) {
      for (int id = first_class; id < length; ++id) {
        const float score = scores[row * length + id];
        if (score > min_score) found.push_back({corners(row), score, id});
      }
    }
    return found;
  }
};

}  // namespace tercel::decoders
