#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "preprocess/description/matrix_shaper.h"
#include "tercel/frame_description.h"

namespace tercel {

/// How a row's pixels lie.
struct PixelLayout {
  int colors = 3;  ///< 1 for grey, 3 for RGB, or 4 for CMYK.
  bool has_alpha = false;
  int sample_bytes = 1;

  friend bool operator==(const PixelLayout&, const PixelLayout&) = default;
};

/// An ICC profile, as the way from its pixels to some that the fused pass knows, with Little CMS.
class ColorProfile {
 public:
  /// The latest few are kept, since the pictures of a folder tend to share theirs.
  static ColorProfile of(std::span<const std::byte> profile, PixelLayout layout);

  /// Most profiles need none, since they only name primaries: sRGB's, or on phones Display P3's. One that is damaged or
  /// made for other colors counts as sRGB.
  bool needs_conversion() const { return transform_ != nullptr; }

  /// Those of the pixels, after any conversion. Their curve is then sRGB's.
  ColorPrimaries primaries() const { return primaries_; }

  /// The result has the same layout, except that CMYK becomes RGB.
  void convert(const std::byte* from, std::byte* to, std::int64_t pixels) const;

 private:
  ColorProfile(std::span<const std::byte> profile, PixelLayout layout);

  ColorPrimaries primaries_ = ColorPrimaries::bt709;
  std::shared_ptr<void> transform_;
  std::shared_ptr<const MatrixShaper> shaper_;  ///< In its place, where that can be.
};

}  // namespace tercel
