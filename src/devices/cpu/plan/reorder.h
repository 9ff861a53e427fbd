#pragma once

// Rules that move work across a step that enlarges an image.

#include "passes/rewrite.h"

namespace tercel::cpu {

/// A pixel shuffle takes a convolution's channels in another order -> the convolution gives them in that order, and
/// the shuffle moves whole runs.
Value order_channels_for_shuffle(const Site& site);

/// A 1x1 Conv of an enlarged image -> the Conv of the small one, enlarged.
Value enlarge_after_conv(const Site& site);

/// An activation follows the convolution that a transposed one became, and not the shuffle.
Value sink_activation(const Site& site);

}  // namespace tercel::cpu
