#pragma once

// From the image that a model saw back to the frame.

#include "vision/decoders/decoder.h"

namespace tercel {

/// A candidate's box in the frame, cut to the region that was searched. It has no area if nothing of it is left.
Box box_in_frame(const Candidate& candidate, const FrameMapping& mapping);

/// The candidate in the frame. Its `box_in_frame` must have an area.
Detection placed_in_frame(const Candidate& candidate, Details details, const FrameMapping& mapping);

}  // namespace tercel
