#pragma once

#include "base/team.h"
#include "quantize/moments.h"

namespace tercel::quantize {

struct RoundedWeights {
  Tensor codes;               ///< i8, laid out as the product's weights.
  std::vector<float> scales;  ///< For each output.
};

/// An output's weights, each times the factor of its input channel. `factors` has the channels of all groups.
std::vector<float> scaled_row(const Product& product, int64_t output, std::span<const float> factors);

/// The least scale at which such a row keeps within the bounds of the quickest exact kernels. Engines whose sums
/// saturate are exact within those too.
float least_scale(const Product& product, std::span<const float> row);

/// Rounds the weights for an input whose channels are divided by `factors`, and then quantised by steps of `unit`.
/// Each weight makes up for the errors of those before it, as far as their inputs go together (Frantar and others'
/// GPTQ).
RoundedWeights round_weights(const Product& product, std::span<const float> factors, float unit,
                             const RunningMoments& moments, Team& team);

}  // namespace tercel::quantize
