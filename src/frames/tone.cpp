#include "frames/tone.h"

#include <cmath>

namespace tercel {
namespace {

/// In the order of `ColorPrimaries`. All have the white D65, so each row sums to 1.
constexpr std::array<std::array<Color, 3>, 3> kToBt709{{
    {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}},
    {{{1.660491F, -0.587641F, -0.072850F}, {-0.124550F, 1.132900F, -0.008350F}, {-0.018151F, -0.100579F, 1.118730F}}},
    {{{1.224940F, -0.224940F, 0}, {-0.042057F, 1.042057F, 0}, {-0.019638F, -0.078636F, 1.098274F}}},
}};

}  // namespace

double ToneMap::Srgb::signal_of(double light) {
  return light <= kToeEnd ? light * kToeSlope : (1 + kOffset) * std::pow(light, 1 / kGamma) - kOffset;
}

ToneMap ToneMap::of(const FrameDescription& description) {
  return {description.primaries != ColorPrimaries::bt709 || description.transfer != ColorTransfer::srgb,
          description.transfer, kToBt709.at(static_cast<size_t>(description.primaries))};
}

float ToneMap::white() const {
  return 255 * (transfer == ColorTransfer::pq ? 0.58F : transfer == ColorTransfer::hlg ? 0.75F : 1);
}

}  // namespace tercel
