#pragma once

#include "tercel/frame.h"

namespace tercel {

/// An RGB picture of overlapping discs, the same in every call. Such "dead leaves" have a photograph's share of flat
/// areas and of edges at every scale. `scale` gives the same scene that many times as wide and high.
Frame test_picture(int width, int height, int scale = 1);

/// A copy of an RGB picture with the noise of a camera in poor light.
Frame with_noise(const Frame& picture);

}  // namespace tercel
