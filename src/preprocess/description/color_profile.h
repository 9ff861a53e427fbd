#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

namespace tercel {

/// How a row's pixels lie.
struct PixelLayout {
  int colors = 3;  ///< 1 for grey, 3 for RGB, or 4 for CMYK.
  bool has_alpha = false;
  int sample_bytes = 1;

  friend bool operator==(const PixelLayout&, const PixelLayout&) = default;
};

/// Converts pixels from an ICC profile to sRGB, with Little CMS. Any number of threads may use one.
class ColorProfile {
 public:
  /// Null if the profile is damaged, is made for other colors, or is sRGB in all but name.
  /// The latest few are kept, since the pictures of a folder tend to share theirs.
  static std::shared_ptr<const ColorProfile> find(std::span<const std::byte> profile, PixelLayout layout);

  /// The result has the same layout, except that CMYK becomes RGB.
  void convert(const std::byte* from, std::byte* to, std::int64_t pixels) const;

 private:
  ColorProfile(std::span<const std::byte> profile, PixelLayout layout);
  bool changes_nothing(int colors) const;

  std::shared_ptr<void> transform_;
};

}  // namespace tercel
