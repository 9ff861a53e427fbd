#pragma once

// Searching a large picture as a whole and in overlapping tiles.

#include <span>
#include <vector>

#include "tercel/detector.h"
#include "vision/suppression.h"

namespace tercel {

/// The whole region, and if that is larger than `tile`, its tiles. Neighbours share at least a fifth.
std::vector<FrameRegion> with_tiles(const FrameRegion& whole, int tile);

/// Makes one list, best first, of what was found in each of those regions. An object that several have is kept once,
/// and a piece of one that a tile's edge has cut off gives way to the whole.
std::vector<Detection> merge_tiles(std::span<const FrameRegion> regions, std::span<std::vector<Detection>> found,
                                   const Suppression& rule);

}  // namespace tercel
