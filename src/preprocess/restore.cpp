// The way back, from a tensor to a frame's planes. The loops here are plain enough for the compiler to vectorise.

#include "preprocess/restore.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "base/elements.h"
#include "base/float_mode.h"
#include "base/location.h"
#include "base/shape.h"
#include "preprocess/frame_writer.h"
#include "preprocess/scaled_rows.h"

namespace tercel {
namespace {

/// A tensor's one image, as levels.
class TensorLevels {
 public:
  TensorLevels(const Preprocess& settings, const Tensor& image, const Frame& target) : settings_(settings) {
    require_argument(!target.empty(), "the target frame is empty");
    require_argument(is_float(image.dtype()) || image.dtype() == DType::u8,
                     "a picture has a floating type or u8, got {}", type_of(image));
    require_on_host(image.buffer().location(), "the image");
    require_on_host(target.location(), "the target frame");
    require_argument(!ToneMap::of(target.description()).is_needed,
                     "the result is sRGB, but the target is described as HDR or with other primaries");
    const Shape shape = image.shape().rank() == 3 ? with_rank(image.shape(), 4) : image.shape();
    const auto expected = [&](int64_t channels) {
      return is_planar() ? Shape{1, channels, target.height(), target.width()}
                         : Shape{1, target.height(), target.width(), channels};
    };
    require_argument(shape == expected(3) || shape == expected(1), "a {}x{} frame takes an image of {} or {}, got {}",
                     target.width(), target.height(), expected(3), expected(1), image.shape());
    channels_ = shape == expected(3) ? 3 : 1;
    floats_ = converted(image, DType::f32);
    values_ = floats_.values<const float>();
  }

  int channels() const { return channels_; }

  /// `color` counts in the order R, G, B.
  void load(int y, int color, LevelRow& row) const {
    const int channel = channels_ == 3 && settings_.channels == Channels::bgr ? 2 - color : color;
    const int setting = std::min(channel, count_of(settings_.channels) - 1);
    const float scale = settings_.std[setting] * settings_.divisor;
    const float shift = settings_.mean[setting] * settings_.divisor;
    const size_t width = row.size();
    if (is_planar() || channels_ == 1) {
      const float* from = &values_[values_.size() / channels_ * channel + y * width];
      for (size_t x = 0; x < width; ++x) row[x] = from[x] * scale + shift;
    } else {
      const float* from = &values_[3 * width * y + channel];
      for (size_t x = 0; x < width; ++x) row[x] = from[3 * x] * scale + shift;
    }
  }

 private:
  bool is_planar() const { return settings_.layout == Layout::nchw; }

  const Preprocess& settings_;
  Tensor floats_;
  std::span<const float> values_;
  int channels_ = 0;
};

/// Takes rows that a model made of a picture over its background. If the picture had alpha and the target can have it,
/// the background is taken out again, so that it does not tint the edges. Colors that were wholly hidden stay lost.
class RgbTarget {
 public:
  RgbTarget(FrameWriter& writer, const Frame& alpha_source, const Color& background)
      : writer_(writer), background_(background) {
    if (writer.format().has_alpha() && alpha_source.description().alpha != Alpha::ignored)
      alpha_.emplace(alpha_source, kAlpha, width(), height());
  }

  int width() const { return writer_.width(0); }
  int height() const { return writer_.height(0); }
  const Color& background() const { return background_; }

  void store(int y, RgbRow& rgb) {
    if (!alpha_) return writer_.store_rgb(y, rgb);
    const std::span<const float> alpha = alpha_->row(y);
    for (int c = 0; c < 3; ++c) {
      const float behind = background_[c];
      for (size_t x = 0; x < alpha.size(); ++x)
        rgb[c][x] = behind + (rgb[c][x] - behind) * (alpha[x] > 0 ? 255 / alpha[x] : 0);
    }
    writer_.store_rgb(y, rgb, alpha);
  }

 private:
  FrameWriter& writer_;
  Color background_;
  std::optional<ScaledRows> alpha_;
};

/// One channel goes straight to the first component, and any chroma from plane to plane.
void write_luma(const TensorLevels& levels, bool is_as_stored, const Frame& source, FrameWriter& writer) {
  const bool is_yuv = writer.format().model == ColorModel::yuv;
  const float black = writer.to_yuv()({0, 0, 0})[0];
  const float gain = writer.to_yuv()({1, 1, 1})[0] - black;
  LevelRow row(writer.width(0));
  for (int y = 0; y < writer.height(0); ++y) {
    levels.load(y, 0, row);
    if (is_yuv && !is_as_stored) {
      for (float& level : row) level = black + gain * between_0_and(255, level);
    }
    writer.store(0, y, row);
  }
  for (int c = 1; c < 3 && is_yuv; ++c) {
    if (source.empty()) {
      const LevelRow neutral(writer.width(c), 128);
      for (int y = 0; y < writer.height(c); ++y) writer.store(c, y, neutral);
    } else if (writer.is_like(source)) {
      writer.copy(c, source);
    } else {
      ScaledRows chroma(source, traits_of(source.format()).components[c], writer.width(c), writer.height(c));
      for (int y = 0; y < writer.height(c); ++y) writer.store(c, y, chroma.row(y));
    }
  }
}

/// Keeping chroma while luma changes adds the same to R, G and B. `luma` says how the source's colors give it.
void write_relit(const TensorLevels& levels, const ColorMap& luma, const Frame& source, RgbTarget& target) {
  const Color& weights = luma.weights[0];
  const float per_level = 1 / (weights[0] + weights[1] + weights[2]);
  ScaledRows colors(source, target.background(), target.width(), target.height());
  LevelRow wanted(target.width());
  LevelRow present = wanted;
  RgbRow rgb{wanted, wanted, wanted};
  for (int y = 0; y < target.height(); ++y) {
    for (int c = 0; c < 3; ++c) std::ranges::copy(colors.row(y, c), rgb[c].begin());
    levels.load(y, 0, wanted);
    mix(weights, luma.offset[0], rgb, present);
    for (LevelRow& row : rgb) {
      for (size_t x = 0; x < row.size(); ++x) row[x] += (wanted[x] - present[x]) * per_level;
    }
    target.store(y, rgb);
  }
}

void write_colors(const TensorLevels& levels, RgbTarget& target) {
  RgbRow rgb;
  rgb.fill(LevelRow(target.width()));
  for (int y = 0; y < target.height(); ++y) {
    for (int c = 0; c < 3; ++c) levels.load(y, std::min(c, levels.channels() - 1), rgb[c]);
    target.store(y, rgb);
  }
}

}  // namespace

void Preprocess::restore(const Tensor& image, const Frame& target) const { restore(image, target, Frame()); }

void Preprocess::restore(const Tensor& image, const Frame& target, const Frame& source) const {
  restore_frame(*this, image, target, source, source);
}

void restore_frame(const Preprocess& settings, const Tensor& image, const Frame& target, const Frame& chroma_source,
                   const Frame& alpha_source) {
  const StandardFloatMode mode;
  settings.check();
  const Frame& source = chroma_source;
  for (const Frame* each : {&source, &alpha_source}) require_on_host(each->location(), "the source frame");
  const TensorLevels levels(settings, image, target);
  FrameWriter writer(target);
  RgbTarget rgb(writer, alpha_source, settings.background);
  const ColorModel from = source.empty() ? ColorModel::grey : traits_of(source.format()).model;
  const ColorModel to = writer.format().model;
  const bool is_luma = settings.channels == Channels::luma;
  const bool is_as_stored = is_luma && from == ColorModel::yuv && !ToneMap::of(source.description()).is_needed;
  if (levels.channels() == 3 || (from == ColorModel::grey && to == ColorModel::rgb)) {
    write_colors(levels, rgb);
  } else if (from == ColorModel::grey || to == ColorModel::grey) {
    write_luma(levels, is_luma && source.empty(), Frame(), writer);
  } else if (is_as_stored && to == ColorModel::yuv && source.color() == target.color()) {
    write_luma(levels, true, source, writer);
  } else {
    write_relit(levels,
                is_as_stored ? rgb_to_yuv(source.color(), traits_of(source.format()).sample) : ColorMap{{kGrey}},
                source, rgb);
  }
}

}  // namespace tercel
