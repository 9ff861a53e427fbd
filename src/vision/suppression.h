#pragma once

#include <vector>

#include "base/function_ref.h"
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

struct Survivors {
  std::vector<Candidate> kept;
  bool truncated = false;  ///< Whether a limit left out any that would, or might, have been kept.
};

/// The best candidates that are wanted, best first, without those that overlap a better one, wanted or not. Scores and
/// boxes must be finite.
///
/// Upright boxes are compared by intersection over union, with those that were kept. Turned ones are compared as
/// Ultralytics does: as Gaussians (Llerena and others' ProbIoU), and with every better one, kept or not.
Survivors suppress(std::vector<Candidate> candidates, const Suppression& rule,
                   FunctionRef<bool(const Candidate&)> is_wanted);

}  // namespace tercel
