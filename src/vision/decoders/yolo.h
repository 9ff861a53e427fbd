#pragma once

// What the YOLO layouts share.

#include "vision/decoders/families.h"

namespace tercel::decoders {

/// Whether `count` is the number of cells in one of the usual pyramids of grids over the image.
bool counts_cells(const Head& head, int64_t count);

/// Whether `count` rows look like a choice of the best, and not like every cell or anchor.
bool is_shortlist(const Head& head, int64_t count);

/// How many values `extra` adds to a candidate.
int64_t values_in(const Head& head, Extra extra);

/// Reads keypoints or a mask. Value k of the candidate with index i is `first[i * candidate_step + k * value_step]`.
std::function<Details(const Candidate&)> read_details(const Head& head, Extra extra, const float* first,
                                                      int64_t candidate_step, int64_t value_step);

}  // namespace tercel::decoders
