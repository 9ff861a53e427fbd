#include "frames/pixel_format.h"

#include <algorithm>

namespace tercel {
namespace {

using enum SampleType;
using Components = std::array<Component, 3>;

constexpr Components packed(int step, int red, int green, int blue) {
  return {{{0, red, step}, {0, green, step}, {0, blue, step}}};
}
constexpr Components planar(int red, int green, int blue) { return {{{red}, {green}, {blue}}}; }
constexpr Components planar_yuv(int across, int down) {
  return {{{0}, {1, 0, 1, across, down}, {2, 0, 1, across, down}}};
}
constexpr Components kPairedChroma{{{0}, {1, 0, 2, 1, 1}, {1, 1, 2, 1, 1}}};

constexpr std::array kFormats{
    FormatTraits{"grey", ColorModel::grey, u8, planar(0, 0, 0)},
    FormatTraits{"rgb", ColorModel::rgb, u8, packed(3, 0, 1, 2)},
    FormatTraits{"bgr", ColorModel::rgb, u8, packed(3, 2, 1, 0)},
    FormatTraits{"rgba", ColorModel::rgb, u8, packed(4, 0, 1, 2)},
    FormatTraits{"bgra", ColorModel::rgb, u8, packed(4, 2, 1, 0)},
    FormatTraits{"planar_rgb", ColorModel::rgb, u8, planar(0, 1, 2)},
    FormatTraits{"planar_bgr", ColorModel::rgb, u8, planar(2, 1, 0)},
    FormatTraits{"grey_f32", ColorModel::grey, f32, planar(0, 0, 0)},
    FormatTraits{"rgb_f32", ColorModel::rgb, f32, packed(3, 0, 1, 2)},
    FormatTraits{"bgr_f32", ColorModel::rgb, f32, packed(3, 2, 1, 0)},
    FormatTraits{"planar_rgb_f32", ColorModel::rgb, f32, planar(0, 1, 2)},
    FormatTraits{"planar_bgr_f32", ColorModel::rgb, f32, planar(2, 1, 0)},
    FormatTraits{"nv12", ColorModel::yuv, u8, kPairedChroma},
    FormatTraits{"i420", ColorModel::yuv, u8, planar_yuv(1, 1)},
    FormatTraits{"i422", ColorModel::yuv, u8, planar_yuv(1, 0)},
    FormatTraits{"i444", ColorModel::yuv, u8, planar_yuv(0, 0)},
    FormatTraits{"yuyv", ColorModel::yuv, u8, {{{0, 0, 2}, {0, 1, 4, 1}, {0, 3, 4, 1}}}},
    FormatTraits{"p010", ColorModel::yuv, high10, kPairedChroma},
    FormatTraits{"i010", ColorModel::yuv, low10, planar_yuv(1, 1)},
    FormatTraits{"i210", ColorModel::yuv, low10, planar_yuv(1, 0)},
    FormatTraits{"i416", ColorModel::yuv, u16, planar_yuv(0, 0)},
    FormatTraits{"grey16", ColorModel::grey, u16, planar(0, 0, 0)},
    FormatTraits{"rgb16", ColorModel::rgb, u16, packed(3, 0, 1, 2)},
    FormatTraits{"rgba16", ColorModel::rgb, u16, packed(4, 0, 1, 2)},
};
static_assert(kFormats.size() == static_cast<size_t>(PixelFormat::rgba16) + 1);

/// Luma is red * R + green * G + blue * B. Y runs from `black` over `luma_span`, and chroma over `chroma_span`.
struct Encoding {
  Encoding(ColorSpace color, SampleType sample) {
    const auto matrix = static_cast<size_t>(color.matrix);
    red = std::array{0.299, 0.2126, 0.2627, 0.299}.at(matrix);
    blue = std::array{0.114, 0.0722, 0.0593, 0.114}.at(matrix);
    green = 1 - red - blue;
    if (color.range == ColorRange::full) {
      black = 0;
      luma_span = chroma_span = sample == u8 ? 255 : sample == u16 ? 65535 / 256.0 : 1023 / 4.0;
    }
  }

  double red;
  double green;
  double blue;
  double black = 16;
  double luma_span = 219;
  double chroma_span = 224;
};

Color narrowed(double a, double b, double c) {
  return {static_cast<float>(a), static_cast<float>(b), static_cast<float>(c)};
}

}  // namespace

size_t FormatTraits::planes() const { return std::ranges::max(components, {}, &Component::plane).plane + 1; }

const FormatTraits& traits_of(PixelFormat format) {
  const auto index = static_cast<size_t>(format);
  require_argument(index < kFormats.size(), "there is no pixel format {}", index);
  return kFormats[index];
}

std::string_view to_string(PixelFormat format) { return traits_of(format).name; }

ColorMap yuv_to_rgb(ColorSpace color, SampleType sample) {
  const Encoding e(color, sample);
  const double y = 255 / e.luma_span;
  const double red_v = 255 / e.chroma_span * (2 - 2 * e.red);
  const double blue_u = 255 / e.chroma_span * (2 - 2 * e.blue);
  const double green_u = -blue_u * e.blue / e.green;
  const double green_v = -red_v * e.red / e.green;
  const auto offset = [&](double chroma) { return -y * e.black - 128 * chroma; };
  return {{narrowed(y, 0, red_v), narrowed(y, green_u, green_v), narrowed(y, blue_u, 0)},
          narrowed(offset(red_v), offset(green_u + green_v), offset(blue_u))};
}

ColorMap rgb_to_yuv(ColorSpace color, SampleType sample) {
  const Encoding e(color, sample);
  const double y = e.luma_span / 255;
  const double u = e.chroma_span / 255 / (2 - 2 * e.blue);
  const double v = e.chroma_span / 255 / (2 - 2 * e.red);
  return {{narrowed(y * e.red, y * e.green, y * e.blue), narrowed(-u * e.red, -u * e.green, u * (1 - e.blue)),
           narrowed(v * (1 - e.red), -v * e.green, -v * e.blue)},
          narrowed(e.black, 128, 128)};
}

}  // namespace tercel
