#pragma once

#include "quantize/code_groups.h"
#include "quantize/moments.h"
#include "quantize/ranges.h"

namespace tercel::quantize {

/// How a group's channels are quantised.
///
/// Engines want one scale for a whole tensor, which is `unit`. So a channel whose steps are smaller is enlarged before
/// it is quantised, and whatever reads it makes up for that. This is equalisation or smoothing, after any activation.
struct Steps {
  /// How much each of the member's channels has to be shrunk again: its size over the unit.
  std::vector<float> factors_for(const CodeGroup::Member& member) const;

  std::vector<float> sizes;
  float unit = 0;  ///< The largest size.
  std::uint8_t zero = 0;
};

/// The steps that leave the least noise in the results of the group's products. `ranges` are those of its channels, and
/// `moments` those of its products.
Steps choose_steps(const CodeGroup& group, std::span<const Range> ranges,
                   std::span<const RunningMoments* const> moments);

}  // namespace tercel::quantize
