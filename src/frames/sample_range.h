#pragma once

// Which samples are black and white, in a frame of grey or RGB that has 16 bits or floats.

#include <optional>

#include "frames/pixel_format.h"
#include "tercel/preprocess.h"

namespace tercel {

/// The least and the greatest finite sample of a host frame's colors.
SampleRange samples_in(const Frame& frame);

/// The range that the frame states, or else its type's.
SampleRange nominal_range(const Frame& frame);

/// The range for a model, which is empty for 8 bits, for YUV, and for floats that are taken as they are.
/// Throws if neither the settings nor the frame tell it.
std::optional<SampleRange> range_for(const Preprocess& settings, const Frame& frame);

/// The range for a person to see the picture: the frame's own, or a stretch if that cannot be told.
std::optional<SampleRange> visible_range(const Frame& frame);

}  // namespace tercel
