#pragma once

#include <array>
#include <cstdint>

namespace tercel {

/// From bytes under the usual kind of RGB profile, which is three curves and a matrix, to sRGB. Tables do that in a
/// fraction of the time that Little CMS takes.
class MatrixShaper {
 public:
  /// `to_light` is Little CMS's transform of the profile's RGB floats to those of linear sRGB, without bounds.
  MatrixShaper(void* to_light, bool has_alpha);

  /// Alpha is copied.
  void convert(const std::uint8_t* from, std::uint8_t* to, std::int64_t pixels) const;

 private:
  using Light [[gnu::vector_size(16)]] = float;

  /// Even near black, a step is a fifth of a level.
  static constexpr int kWhite = 1 << 14;

  /// What each level of each channel adds to red, green and blue, where white is `kWhite`.
  Light shares_[3][256];
  std::array<std::uint8_t, kWhite + 1> levels_;
  bool has_alpha_;
};

}  // namespace tercel
