#pragma once

#include <gmock/gmock.h>

#include <vector>

#include "base/elements.h"
#include "tercel/preprocess.h"

namespace tercel {

/// One row of pixels that have `channels` samples each.
template <class Sample>
Frame row_of(const std::vector<Sample>& samples, int channels = 1, const FrameDescription& description = {},
             Frame::Samples kind = Frame::Samples::light) {
  return Frame::from_pixels(to_tensor(samples, {1, std::ssize(samples) / channels, channels}), description, kind);
}

/// What a model sees, from 0 to 255, pixel by pixel.
inline std::vector<float> seen(const FrameRegion& source, Preprocess settings = {}) {
  settings.divisor = 1;
  settings.layout = Layout::nhwc;
  return to_vector<float>(settings(source));
}

inline std::vector<float> seen_in_grey(const FrameRegion& source, Preprocess settings = {}) {
  settings.channels = Channels::grey;
  return seen(source, settings);
}

inline auto AreNear(const std::vector<float>& expected, float tolerance) {
  return testing::Pointwise(testing::FloatNear(tolerance), expected);
}

template <class Sample>
std::vector<Sample> first_row(const Frame& frame) {
  const auto* samples = reinterpret_cast<const Sample*>(frame.row(0, 0));
  return {samples, samples + frame.row_bytes(0) / sizeof(Sample)};
}

using Bytes = std::vector<std::uint8_t>;
using Words = std::vector<std::uint16_t>;

}  // namespace tercel
