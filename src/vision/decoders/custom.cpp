#include "vision/decoders/custom.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace tercel {
namespace {

Heatmap heatmap_of(const Mask& mask) {
  require_argument(mask.region.width >= 0 && std::ssize(mask.pixels) == int64_t{mask.region.width} * mask.region.height,
                   "the decoder gave a mask of {}x{} with {} pixels", mask.region.width, mask.region.height,
                   mask.pixels.size());
  Heatmap heatmap{.cells = mask.region, .values = std::vector<float>(mask.pixels.size())};
  std::ranges::transform(mask.pixels, heatmap.values.begin(), [](std::uint8_t on) { return on != 0 ? 1.0F : -1.0F; });
  return heatmap;
}

}  // namespace

Decoded as_decoded(std::vector<Detection> found) {
  Decoded decoded;
  for (int64_t i = 0; i < std::ssize(found); ++i) {
    Candidate candidate{found[i].box, found[i].score, found[i].class_id, i};
    if (const std::optional<OrientedBox>& turned = found[i].oriented) {
      candidate.box = box_around(turned->center.x, turned->center.y, turned->width, turned->height);
      candidate.angle = turned->angle;
    }
    decoded.candidates.push_back(candidate);
  }
  decoded.details = [all = std::move(found)](const Candidate& candidate) {
    const Detection& own = all[candidate.index];
    return Details{own.keypoints, heatmap_of(own.mask), own.label};
  };
  return decoded;
}

}  // namespace tercel
