#pragma once

// From HDR and wide gamuts to the colors that models were trained on. The numbers are BT.2100's and BT.2408's.

#include "frames/pixel_format.h"

namespace tercel {

/// Levels become light, in which 1 is the white of paper; light gets BT.709's primaries; and that becomes levels again.
///
/// HDR's light is that of a display with a peak of 1000 cd/m². Where its brightest component passes `kKnee`, a color
/// is dimmed, so that highlights approach white and keep their hue. It is then encoded as standard video is, by the
/// inverse of `kVideoGamma`. Other light is clipped, and encoded by sRGB's curve.
struct ToneMap {
  static constexpr float kPaperWhite = 203;  ///< In cd/m².
  static constexpr float kKnee = 0.7F;
  static constexpr float kVideoGamma = 2.4F;
  static constexpr float kToeSlope = 128;  ///< Bounds that curve near black, where it would magnify noise without end.

  struct Pq {
    static constexpr float kPeak = 10000 / kPaperWhite;
    static constexpr float kM1 = 2610 / 16384.0F;
    static constexpr float kM2 = 2523 / 32.0F;
    static constexpr float kC1 = 3424 / 4096.0F;
    static constexpr float kC2 = 2413 / 128.0F;
    static constexpr float kC3 = 2392 / 128.0F;
  };

  struct Hlg {
    static constexpr float kPeak = 1000 / kPaperWhite;
    static constexpr float kA = 0.17883277F;
    static constexpr float kB = 0.28466892F;
    static constexpr float kC = 0.55991073F;
    static constexpr float kGamma = 1.2F;  ///< Of luminance, from the scene to the display.
    static constexpr float kRed = 0.2627F;
    static constexpr float kGreen = 0.678F;
    static constexpr float kBlue = 0.0593F;
  };

  struct Srgb {
    static constexpr float kGamma = 2.4F;
    static constexpr float kOffset = 0.055F;
    static constexpr float kToeSlope = 12.92F;
    static constexpr float kToeEnd = 0.0031308F;  ///< In light.

    /// Both run from 0 to 1.
    static double signal_of(double light);
  };

  static ToneMap of(const FrameDescription& description);

  constexpr bool is_hdr() const { return transfer == ColorTransfer::pq || transfer == ColorTransfer::hlg; }

  /// The level that shows as white.
  float white() const;

  bool is_needed = false;
  ColorTransfer transfer = ColorTransfer::srgb;
  std::array<Color, 3> to_bt709{};
};

}  // namespace tercel
