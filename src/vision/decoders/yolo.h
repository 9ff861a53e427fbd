#pragma once

// What the YOLO layouts share.

#include "vision/decoders/families.h"

namespace tercel::decoders {

/// Whether `count` is the number of cells in one of the usual pyramids of grids over the image.
bool counts_cells(const Head& head, int64_t count);

/// The same for any two or more grids, each with half the side of the one before.
bool may_count_cells(const Head& head, int64_t count);

/// Whether `count` is the number of cells in a usual pyramid, or of two or three anchors in each.
bool counts_priors(const Head& head, int64_t count);

/// How well `count` rows suit a choice of the best objects, as opposed to a row for every cell or anchor.
Match::Degree as_shortlist(const Head& head, int64_t count);

/// How many values `extra` adds to a candidate.
int64_t values_in(const Head& head, Extra extra);

/// Reads keypoints or a mask. Value k of the candidate with index i is `first[i * candidate_step + k * value_step]`.
std::function<Details(const Candidate&)> read_details(const Head& head, Extra extra, const float* first,
                                                      int64_t candidate_step, int64_t value_step);

}  // namespace tercel::decoders
