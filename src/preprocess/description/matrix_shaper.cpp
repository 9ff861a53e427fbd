#include "preprocess/description/matrix_shaper.h"

#include <lcms2.h>

#include <cmath>

#include "frames/tone.h"

namespace tercel {

MatrixShaper::MatrixShaper(void* to_light, bool has_alpha) : has_alpha_(has_alpha) {
  for (int channel = 0; channel < 3; ++channel) {
    std::array<Color, 256> ramp{}, light{};
    for (int level = 0; level < 256; ++level) ramp[level][channel] = static_cast<float>(level) / 255;
    cmsDoTransform(to_light, ramp.data(), light.data(), ramp.size());
    for (int level = 0; level < 256; ++level)
      shares_[channel][level] = Light{light[level][0], light[level][1], light[level][2]} * float{kWhite};
    // Black may be above zero, and must count once. Half a step makes truncation round.
    const Light offset = channel == 0 ? Light{} + 0.5F : -shares_[channel][0];
    for (Light& share : shares_[channel]) share += offset;
  }

  for (int step = 0; step <= kWhite; ++step)
    levels_[step] = static_cast<std::uint8_t>(std::lround(255 * ToneMap::Srgb::signal_of(step / double{kWhite})));
}

void MatrixShaper::convert(const std::uint8_t* from, std::uint8_t* to, std::int64_t pixels) const {
  const int channels = has_alpha_ ? 4 : 3;
  using Steps [[gnu::vector_size(16)]] = int;
  constexpr Light kNone{}, kMost = kNone + float{kWhite};
  for (; pixels > 0; --pixels, from += channels, to += channels) {
    Light light = shares_[0][from[0]] + shares_[1][from[1]] + shares_[2][from[2]];
    light = light > kNone ? light : kNone;  // Which takes NaN to black too.
    const Steps steps = __builtin_convertvector(light < kMost ? light : kMost, Steps);
    to[0] = levels_[steps[0]];
    to[1] = levels_[steps[1]];
    to[2] = levels_[steps[2]];
    if (channels == 4) to[3] = from[3];
  }
}

}  // namespace tercel
