#pragma once

#include "quantize/code_groups.h"
#include "quantize/moments.h"
#include "quantize/ranges.h"

namespace tercel::quantize {

/// How a group's channels are quantised.
///
/// A dense product needs one scale for its whole input. So it reads all codes as steps of `unit`, and its weights make
/// up for the channels whose steps are smaller. That is equalisation or smoothing, whatever the activation before it.
struct Steps {
  /// What the weights of a product that reads the member are multiplied by, for each input channel.
  std::vector<float> factors_for(const CodeGroup::Member& member) const;

  std::vector<float> sizes;
  std::vector<std::uint8_t> zeros;
  float unit = 0;  ///< The largest size.
  /// Only then may the zero points differ, and products read the true values.
  bool keeps_channels_apart = false;
};

/// The steps that leave the least noise in the results of the group's products. `ranges` are those of its channels, and
/// `moments` those of its products.
Steps choose_steps(const CodeGroup& group, std::span<const Range> ranges,
                   std::span<const RunningMoments* const> moments);

}  // namespace tercel::quantize
