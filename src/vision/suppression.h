#pragma once

#include <vector>

#include "vision/decoders/decoder.h"

namespace tercel {

/// Only this many of the best candidates compete, which bounds the time that a low threshold can cost.
inline constexpr int kMaxCandidates = 30'000;

/// Which candidates can suppress one another.
enum class Rivals { same_class, any_class, none };

struct Suppression {
  Rivals rivals{};
  float max_overlap = 0;
  int limit = 0;
};

/// The best candidates, best first, without those that overlap a better one. Scores and boxes must be finite.
///
/// Upright boxes are compared by intersection over union, with those that were kept. Turned ones are compared as
/// Ultralytics does: as Gaussians (Llerena and others' ProbIoU), and with every better one, kept or not.
std::vector<Candidate> suppress(std::vector<Candidate> candidates, const Suppression& rule);

}  // namespace tercel
