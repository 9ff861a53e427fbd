// From the arrays of pictures' decoders to the few formats that a frame can have.

#include <algorithm>
#include <limits>

#include "base/elements.h"
#include "base/float_mode.h"
#include "base/location.h"
#include "frames/sample_range.h"
#include "preprocess/description/color_profile.h"

namespace tercel {
namespace {

/// A tensor of height x width x channels.
struct Pixels {
  Tensor tensor;

  int64_t count() const { return tensor.shape()[0] * tensor.shape()[1]; }
  int channels() const { return static_cast<int>(tensor.shape()[2]); }
  bool has_words() const { return tensor.dtype() == DType::u16; }

  Pixels blank(DType dtype, int64_t depth) const {
    return {Tensor(dtype, {tensor.shape()[0], tensor.shape()[1], depth})};
  }

  /// For one, three or four channels.
  Frame frame() const {
    using enum PixelFormat;
    constexpr std::array<std::array<PixelFormat, 3>, 3> kFormats{
        {{grey, rgb, rgba}, {grey16, rgb16, rgba16}, {grey_f32, rgb_f32}}};
    const size_t bytes = size_of(tensor.dtype());
    const Shape& shape = tensor.shape();
    return {kFormats[bytes / 2][std::max(channels() - 2, 0)],
            static_cast<int>(shape[1]),
            static_cast<int>(shape[0]),
            {{tensor.data(), static_cast<std::ptrdiff_t>(shape[1] * shape[2] * bytes)}},
            {},
            std::make_shared<Tensor>(tensor)};
  }
};

/// Makes each pixel of `depth` channels from one of `from`, with `make(from, to)`.
template <class From, class To = From>
Pixels remade(const Pixels& from, int depth, const auto& make) {
  Pixels result = from.blank(dtype_of<To>, depth);
  const From* in = from.tensor.values<const From>().data();
  To* out = result.tensor.values<To>().data();
  for (int64_t left = from.count(), step = from.channels(); left > 0; --left, in += step, out += depth) make(in, out);
  return result;
}

Pixels with_channels(const Pixels& from, std::span<const int> wanted) {
  const auto pick = [&](const auto* in, auto* out) {
    for (const int channel : wanted) *out++ = in[channel];
  };
  const auto depth = static_cast<int>(wanted.size());
  if (from.tensor.dtype() == DType::f32) return remade<float>(from, depth, pick);
  return from.has_words() ? remade<std::uint16_t>(from, depth, pick) : remade<std::uint8_t>(from, depth, pick);
}

Pixels first_channels(const Pixels& from, int count) {
  static constexpr std::array kAll{0, 1, 2, 3};
  return count == from.channels() ? from : with_channels(from, std::span(kAll).first(count));
}

/// Every channel, alpha too, from `range` to all of 16 bits.
Pixels widened(const Pixels& from, SampleRange range) {
  const double gain = 65535 / (double{range.white} - range.black);
  const int depth = from.channels();
  return remade<float, std::uint16_t>({converted(from.tensor, DType::f32)}, depth,
                                      [&](const float* in, std::uint16_t* out) {
                                        for (int c = 0; c < depth; ++c)
                                          out[c] = convert<std::uint16_t>((in[c] - range.black) * gain + 0.5);
                                      });
}

/// Without a profile, each ink takes its share of the light.
template <class Sample>
Pixels without_inks(const Pixels& from) {
  constexpr std::uint32_t kFull = std::numeric_limits<Sample>::max();
  const bool has_alpha = from.channels() == 5;
  return remade<Sample>(from, from.channels() - 1, [&](const Sample* in, Sample* out) {
    for (int c = 0; c < 3; ++c) out[c] = static_cast<Sample>(((kFull - in[c]) * (kFull - in[3]) + kFull / 2) / kFull);
    if (has_alpha) out[3] = in[4];
  });
}

/// For the layouts that no frame has, and whose profile must therefore be used here: CMYK, and grey with alpha.
Pixels as_light(const Pixels& from, int colors, std::span<const std::byte> profile) {
  const PixelLayout layout{colors, from.channels() > colors, from.has_words() ? 2 : 1};
  Pixels result = from;
  if (const ColorProfile conversion = ColorProfile::of(profile, layout); conversion.needs_conversion()) {
    result = from.blank(from.tensor.dtype(), from.channels() - (colors == 4 ? 1 : 0));
    conversion.convert(from.tensor.data(), result.tensor.data(), from.count());
  } else if (colors == 4) {
    result = from.has_words() ? without_inks<std::uint16_t>(from) : without_inks<std::uint8_t>(from);
  }
  return colors == 1 ? with_channels(result, std::array{0, 0, 0, 1}) : result;
}

/// Editors save floats from 0 to 1, and a little past that. Instruments save what they measured.
SampleRange range_of_floats(const Pixels& pixels, int colors, ColorTransfer transfer) {
  constexpr SampleRange kUnit{0, 1};
  if (transfer != ColorTransfer::srgb) return kUnit;
  const auto [least, most] = samples_in(first_channels(pixels, std::min(colors, 3)).frame());
  return least > -0.25F && most < 2 && (most - least >= 1 / 16.0F || most == least) ? kUnit : SampleRange();
}

}  // namespace

Frame Frame::from_pixels(const Tensor& pixels, const FrameDescription& description, Samples samples) {
  const StandardFloatMode mode;
  require_on_host(pixels.buffer().location(), "a picture's pixels");
  const Shape& shape = pixels.shape();
  const bool is_cmyk = samples == Samples::cmyk;
  require_argument(shape.rank() == 3 && shape[2] >= (is_cmyk ? 4 : 1) && shape[2] <= (is_cmyk ? 5 : 4),
                   "a picture is height x width x {} channels, got {}", is_cmyk ? "4 or 5" : "1 to 4", shape);
  require_argument(!pixels.empty() && std::max(shape[0], shape[1]) <= kMaxSide,
                   "a frame's sides are from 1 to {}, got {}x{}", kMaxSide, shape[1], shape[0]);

  FrameDescription said = description;
  Pixels own{pixels};
  const int colors = is_cmyk ? 4 : shape[2] < 3 ? 1 : 3;
  if (pixels.dtype() == DType::u8) {
    if (said.range == SampleRange{0, 255}) said.range.reset();
  } else if (pixels.dtype() == DType::boolean) {
    own = remade<bool, std::uint8_t>(own, own.channels(), [depth = own.channels()](const bool* in, std::uint8_t* out) {
      std::transform(in, in + depth, out, [](bool is_set) { return is_set ? 255 : 0; });
    });
    said.range.reset();
  } else if (pixels.dtype() != DType::u16) {
    own = {tercel::converted(pixels, DType::f32)};
    if (!said.range)
      said.range = is_float(pixels.dtype()) ? range_of_floats(own, colors, said.transfer) : SampleRange();
  }
  const bool is_float32 = own.tensor.dtype() == DType::f32;
  if (own.channels() > colors && said.alpha == Alpha::ignored && (colors == 1 || is_float32))
    own = first_channels(own, colors);

  // Bytes have no range of their own, and alpha and inks have none but their type's.
  if (said.range && (own.tensor.dtype() == DType::u8 || own.channels() > colors || is_cmyk)) {
    constexpr SampleRange kWords{0, 65535};
    if (said.range->is_known() && (said.range != kWords || !own.has_words())) {
      own = widened(own, *said.range);
      said.range = kWords;
    } else if (is_float32) {
      fail(ErrorCode::unsupported, "a picture with alpha or inks needs a known range, which these {} samples lack",
           pixels.dtype());
    }
  }
  if (is_cmyk || own.channels() == 2) {
    own = as_light(own, colors, std::exchange(said.profile, {}));
    if (own.has_words() && (is_cmyk || !description.profile.empty())) said.range = {0, 65535};
  }
  return own.frame().described(said);
}

}  // namespace tercel
