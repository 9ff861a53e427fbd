#pragma once

#include "devices/cuda/kernels/quads.h"
#include "frames/tone.h"

namespace tercel::cuda {

TERCEL_KERNEL_CODE float light_of(ColorTransfer transfer, float signal) {
  using Pq = ToneMap::Pq;
  using Hlg = ToneMap::Hlg;
  using Srgb = ToneMap::Srgb;
  if (transfer == ColorTransfer::linear) return signal;
  if (transfer == ColorTransfer::pq) {
    const float root = powf(signal, 1 / Pq::kM2);
    return Pq::kPeak * powf(fmaxf(root - Pq::kC1, 0) / (Pq::kC2 - Pq::kC3 * root), 1 / Pq::kM1);
  }
  if (transfer == ColorTransfer::hlg)
    return signal <= 0.5F ? signal * signal / 3 : (expf((signal - Hlg::kC) / Hlg::kA) + Hlg::kB) / 12;
  return signal <= Srgb::kToeEnd * Srgb::kToeSlope ? signal / Srgb::kToeSlope
                                                   : powf((signal + Srgb::kOffset) / (1 + Srgb::kOffset), Srgb::kGamma);
}

TERCEL_KERNEL_CODE float signal_of(const ToneMap& tone, float light) {
  using Srgb = ToneMap::Srgb;
  if (tone.is_hdr()) return fminf(powf(light, 1 / ToneMap::kVideoGamma), light * ToneMap::kToeSlope);
  return light <= Srgb::kToeEnd ? light * Srgb::kToeSlope
                                : (1 + Srgb::kOffset) * powf(light, 1 / Srgb::kGamma) - Srgb::kOffset;
}

TERCEL_RARE_KERNEL_CODE Color tone_mapped(const ToneMap& tone, Color levels) {
  using Hlg = ToneMap::Hlg;
  const auto own = [&](int c) { return light_of(tone.transfer, levels[c] / 255); };
  const float red = own(0), green = own(1), blue = own(2);
  float gain = 1;
  if (tone.transfer == ColorTransfer::hlg)
    gain = Hlg::kPeak * powf(Hlg::kRed * red + Hlg::kGreen * green + Hlg::kBlue * blue, Hlg::kGamma - 1);
  const auto mixed = [&](const Color& row) { return fmaxf(gain * (row[0] * red + row[1] * green + row[2] * blue), 0); };
  const Color light{mixed(tone.to_bt709[0]), mixed(tone.to_bt709[1]), mixed(tone.to_bt709[2])};

  const float brightest = fmaxf(light[0], fmaxf(light[1], light[2]));
  const float past = brightest - ToneMap::kKnee, room = 1 - ToneMap::kKnee;
  const float dimming = tone.is_hdr() && past > 0 ? (ToneMap::kKnee + room * past / (past + room)) / brightest : 1;
  const auto level = [&](int c) { return 255 * signal_of(tone, fminf(light[c] * dimming, 1)); };
  return {level(0), level(1), level(2)};
}

}  // namespace tercel::cuda
