#pragma once

// Where each format keeps its samples, and what they mean.

#include <array>
#include <cstddef>
#include <string_view>

#include "base/error.h"
#include "tercel/frame.h"

namespace tercel {

enum class ColorModel : std::uint8_t { grey, rgb, yuv };

enum class SampleType : std::uint8_t { u8, low10, high10, u16, f32 };

/// Pixel (x, y) has its sample in row `y >> halved_down`, at index `offset + (x >> halved_across) * step`.
struct Component {
  int plane = 0;
  int offset = 0;
  int step = 1;
  int halved_across = 0;
  int halved_down = 0;

  friend bool operator==(const Component&, const Component&) = default;
};

struct FormatTraits {
  std::string_view name;
  ColorModel model{};
  SampleType sample{};
  /// R, G, B or Y, U, V. Grey has its one component three times.
  std::array<Component, 3> components;

  size_t planes() const;
  int sample_bytes() const { return sample == SampleType::u8 ? 1 : sample == SampleType::f32 ? 4 : 2; }
  /// Whether every fourth sample may be alpha.
  bool has_alpha() const { return model == ColorModel::rgb && components[0].step == 4; }
  /// Whether a `SampleRange` applies.
  bool has_range() const { return model != ColorModel::yuv && sample != SampleType::u8; }

  friend bool operator==(const FormatTraits&, const FormatTraits&) = default;
};

inline constexpr Component kAlpha{0, 3, 4};

/// Throws if `format` is no enumerator.
const FormatTraits& traits_of(PixelFormat format);

using Color = std::array<float, 3>;

/// The shares of R, G and B in grey.
inline constexpr Color kGrey{0.299F, 0.587F, 0.114F};

/// An affine map between colors. All are on the 8-bit scale, where a 10-bit sample counts in quarters, and a 16-bit
/// one in 256ths.
struct ColorMap {
  std::array<Color, 3> weights{};
  Color offset{};

  /// Neither rounded nor clamped.
  Color operator()(const Color& from) const {
    Color to = offset;
    for (int i = 0; i < 3; ++i) to[i] += weights[i][0] * from[0] + weights[i][1] * from[1] + weights[i][2] * from[2];
    return to;
  }
};

ColorMap yuv_to_rgb(ColorSpace color, SampleType sample = SampleType::u8);
ColorMap rgb_to_yuv(ColorSpace color, SampleType sample = SampleType::u8);

/// `ColorMatrix::opencv`: R, G and B are the sums of these weights times max(Y - 16, 0), U - 128 and V - 128.
inline constexpr int kOpenCvFractionBits = 20;
inline constexpr std::array<std::array<int, 3>, 3> kOpenCvWeights{
    {{1220542, 0, 1673527}, {1220542, -409993, -852492}, {1220542, 2116026, 0}}};

}  // namespace tercel

template <>
struct fmt::formatter<tercel::PixelFormat> : tercel::FormatsAsString {};
