#pragma once

#include <vector>

#include "vision/decoders/decoder.h"

namespace tercel {

/// What the caller's own decoder found, in the form that a built-in one gives.
Decoded as_decoded(std::vector<Detection> found);

}  // namespace tercel
