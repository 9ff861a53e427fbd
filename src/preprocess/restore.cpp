// The way back, from a tensor to a frame's planes. The loops here are plain enough for the compiler to vectorise.

#include <algorithm>
#include <vector>

#include "base/elements.h"
#include "base/float_mode.h"
#include "base/location.h"
#include "devices/cpu/frames/frame_reader.h"
#include "frames/frame_fit.h"
#include "preprocess/frame_writer.h"

namespace tercel {
namespace {

/// A tensor's one image, as levels.
class Levels {
 public:
  Levels(const Preprocess& settings, const Tensor& image, const Frame& target) : settings_(settings) {
    require_argument(!target.empty(), "the target frame is empty");
    require_argument(is_float(image.dtype()) || image.dtype() == DType::u8,
                     "a picture has a floating type or u8, got {}", type_of(image));
    require_on_host(image.buffer().location(), "the image");
    require_on_host(target.location(), "the target frame");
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

/// A frame, or one of its components, scaled bicubically. Its rows are made a strip at a time.
class Scaled {
 public:
  Scaled(const Frame& source, int width, int height)
      : job_(job_for({.resample = Resampling::pillow_bicubic, .divisor = 1}, source)), width_(width), height_(height) {
    job_.across.resized = width;
    job_.down.resized = height;
  }

  Scaled(const Frame& source, int component, int width, int height) : Scaled(source, width, height) {
    Component part = job_.format.components[component];
    job_.across.length = (source.width() + part.halved_across) >> part.halved_across;
    job_.down.length = source.rows(part.plane);
    part.halved_across = part.halved_down = 0;
    job_.format.model = ColorModel::grey;
    job_.format.components.fill(part);
    job_.channels = Channels::grey;
  }

  /// Rows are asked for in order.
  std::span<const float> row(int y, int channel) {
    constexpr int64_t kStripRows = 32;
    strip_.resize(kStripRows * width_ * count_of(job_.channels));
    const cpu::Image image{strip_.data(), -(y / kStripRows * kStripRows) * width_, width_, 1, kStripRows * width_};
    if (y >= rows_.end) {
      rows_ = cpu::Range{0, height_}.from(y, kStripRows);
      cpu::read_frame(job_, rows_, {0, width_}, image);
    }
    return {image.at(y, 0, channel), static_cast<size_t>(width_)};
  }

 private:
  FrameJob job_;
  int64_t width_;
  int64_t height_;
  cpu::Range rows_;
  LevelRow strip_;
};

/// One channel goes straight to the first component, and any chroma from plane to plane.
void write_luma(const Levels& levels, bool is_as_stored, const Frame& source, FrameWriter& writer) {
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
      Scaled chroma(source, c, writer.width(c), writer.height(c));
      for (int y = 0; y < writer.height(c); ++y) writer.store(c, y, chroma.row(y, 0));
    }
  }
}

/// Keeping chroma while luma changes adds the same to R, G and B. `luma` says how the source's colors give it.
void write_relit(const Levels& levels, const ColorMap& luma, const Frame& source, FrameWriter& writer) {
  const Color& weights = luma.weights[0];
  const float per_level = 1 / (weights[0] + weights[1] + weights[2]);
  Scaled colors(source, writer.width(0), writer.height(0));
  LevelRow wanted(writer.width(0));
  LevelRow present = wanted;
  RgbRow rgb{wanted, wanted, wanted};
  for (int y = 0; y < writer.height(0); ++y) {
    for (int c = 0; c < 3; ++c) std::ranges::copy(colors.row(y, c), rgb[c].begin());
    levels.load(y, 0, wanted);
    mix(weights, luma.offset[0], rgb, present);
    for (LevelRow& row : rgb) {
      for (size_t x = 0; x < row.size(); ++x) row[x] += (wanted[x] - present[x]) * per_level;
    }
    writer.store_rgb(y, rgb);
  }
}

void write_colors(const Levels& levels, FrameWriter& writer) {
  RgbRow rgb;
  rgb.fill(LevelRow(writer.width(0)));
  for (int y = 0; y < writer.height(0); ++y) {
    for (int c = 0; c < 3; ++c) levels.load(y, std::min(c, levels.channels() - 1), rgb[c]);
    writer.store_rgb(y, rgb);
  }
}

}  // namespace

void Preprocess::restore(const Tensor& image, const Frame& target) const { restore(image, target, Frame()); }

void Preprocess::restore(const Tensor& image, const Frame& target, const Frame& source) const {
  const StandardFloatMode mode;
  check();
  require_on_host(source.location(), "the source frame");
  const Levels levels(*this, image, target);
  FrameWriter writer(target);
  const ColorModel from = source.empty() ? ColorModel::grey : traits_of(source.format()).model;
  const ColorModel to = writer.format().model;
  const bool is_luma = channels == Channels::luma;
  if (levels.channels() == 3 || (from == ColorModel::grey && to == ColorModel::rgb)) {
    write_colors(levels, writer);
  } else if (from == ColorModel::grey || to == ColorModel::grey) {
    write_luma(levels, is_luma && source.empty(), Frame(), writer);
  } else if (is_luma && from == ColorModel::yuv && to == ColorModel::yuv && source.color() == target.color()) {
    write_luma(levels, true, source, writer);
  } else {
    const bool is_as_stored = is_luma && from == ColorModel::yuv;
    write_relit(levels,
                is_as_stored ? rgb_to_yuv(source.color(), traits_of(source.format()).sample) : ColorMap{{kGrey}},
                source, writer);
  }
}

}  // namespace tercel
