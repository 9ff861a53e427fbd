#pragma once

#include <span>
#include <vector>

#include "devices/cpu/frames/frame_reader.h"
#include "frames/sample_range.h"

namespace tercel {

/// The levels of a frame, or of one of its components, scaled bicubically. They are made a strip at a time.
class ScaledRows {
 public:
  /// R, G and B, as a person sees them.
  ScaledRows(const Frame& source, const Color& background, int width, int height)
      : ScaledRows({.background = background, .sample_range = visible_range(source).value_or(SampleRange())}, source,
                   width, height) {}

  /// One component, as it is stored.
  ScaledRows(const Frame& source, Component part, int width, int height)
      : ScaledRows({.channels = Channels::luma, .sample_range = {0, 65535}}, source.described({}), width, height) {
    job_.across.length = (source.width() + part.halved_across) >> part.halved_across;
    job_.down.length = source.rows(part.plane);
    part.halved_across = part.halved_down = 0;
    job_.format.model = ColorModel::grey;
    job_.format.components.fill(part);
  }

  /// Rows are asked for in order.
  std::span<const float> row(int y, int channel = 0) {
    constexpr int64_t kStripRows = 16;
    strip_.resize(kStripRows * width_ * count_of(job_.channels));
    const cpu::Image image{strip_.data(), -(y / kStripRows * kStripRows) * width_, width_, 1, kStripRows * width_};
    if (y >= rows_.end) {
      rows_ = cpu::Range{0, height_}.from(y, kStripRows);
      cpu::read_frame(job_, rows_, {0, width_}, image);
    }
    return {image.at(y, 0, channel), static_cast<size_t>(width_)};
  }

 private:
  ScaledRows(const Preprocess& settings, const Frame& source, int width, int height)
      : job_(job_for(settings, source)), width_(width), height_(height) {
    job_.divisor = 1;
    job_.across.filter = job_.down.filter = Resampling::pillow_bicubic;
    job_.across.resized = width;
    job_.down.resized = height;
  }

  FrameJob job_;
  int64_t width_;
  int64_t height_;
  cpu::Range rows_;
  std::vector<float> strip_;
};

}  // namespace tercel
