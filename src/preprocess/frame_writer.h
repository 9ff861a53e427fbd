#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "devices/cpu/frames/frame_reader.h"
#include "frames/sample_range.h"

namespace tercel {

using LevelRow = std::vector<float>;
using RgbRow = std::array<LevelRow, 3>;

/// NaN becomes 0.
inline float between_0_and(float top, float level) { return std::min(level > 0 ? level : 0, top); }

inline void mix(const Color& weights, float offset, const RgbRow& from, std::span<float> to) {
  const auto [a, b, c] = weights;
  for (size_t x = 0; x < to.size(); ++x) to[x] = offset + a * from[0][x] + b * from[1][x] + c * from[2][x];
}

/// Writes levels into a frame, a row of one component at a time.
class FrameWriter {
 public:
  explicit FrameWriter(const Frame& frame)
      : frame_(frame),
        format_(traits_of(frame.format())),
        to_yuv_(rgb_to_yuv(frame.color(), format_.sample)),
        range_(nominal_range(frame)),
        is_raw_(format_.sample == SampleType::f32 && !frame.description().range),
        mixed_(frame.width()),
        bytes_(frame.width()) {}

  const FormatTraits& format() const { return format_; }
  const ColorMap& to_yuv() const { return to_yuv_; }
  int width(int component) const { return halved(frame_.width(), format_.components[component].halved_across); }
  int height(int component) const { return halved(frame_.height(), format_.components[component].halved_down); }

  void store(int component, int y, std::span<const float> levels) {
    store(format_.components[component], y, levels, range_);
  }

  /// From a frame with the same format and size, which may be this one.
  void copy(int component, const Frame& source) const {
    const Component& part = format_.components[component];
    const auto copy_as = [&]<class T>(T /*sample*/) {
      for (int y = 0; y < height(component); ++y) {
        const T* from = reinterpret_cast<const T*>(source.row(part.plane, y)) + part.offset;
        spread<T>(part, y, width(component), [from, step = part.step](size_t x) { return from[x * step]; });
      }
    };
    format_.sample == SampleType::u8 ? copy_as(std::uint8_t()) : copy_as(std::uint16_t());
  }

  bool is_like(const Frame& other) const {
    return other.format() == frame_.format() && other.width() == frame_.width() && other.height() == frame_.height();
  }

  /// Rows come in order. `rgb` is used up. Without `alpha`, the row is opaque.
  void store_rgb(int y, RgbRow& rgb, std::span<const float> alpha = {}) {
    if (format_.model == ColorModel::rgb) {
      for (int c = 0; c < 3; ++c) store(c, y, rgb[c]);
      if (!format_.has_alpha()) return;
      if (alpha.empty()) std::ranges::fill(mixed_, 255);
      store(kAlpha, y, alpha.empty() ? mixed_ : alpha, {0, 65535});
      return;
    }
    if (!is_raw_) {
      for (LevelRow& row : rgb) std::ranges::transform(row, row.begin(), [](float x) { return between_0_and(255, x); });
    }
    const bool is_grey = format_.model == ColorModel::grey;
    mix(is_grey ? kGrey : to_yuv_.weights[0], is_grey ? 0 : to_yuv_.offset[0], rgb, mixed_);
    store(0, y, mixed_);
    if (!is_grey) store_chroma(y, rgb);
  }

 private:
  static int halved(int size, int times) { return (size + times) >> times; }

  void store(const Component& part, int y, std::span<const float> levels, SampleRange range) {
    const size_t count = levels.size();
    const float black = range.black;
    const auto gain = static_cast<float>((double{range.white} - black) / 255);
    const auto in_range = [=](size_t x) { return black + gain * between_0_and(255, levels[x]); };
    const auto whole = [](float top, float sample) { return static_cast<int>(between_0_and(top, sample + 0.5F)); };
    if (format_.sample == SampleType::u8) {
      cpu::narrow(levels, DType::u8, bytes_.data());
      spread<std::uint8_t>(part, y, count, [bytes = bytes_.data()](size_t x) { return bytes[x]; });
    } else if (is_raw_) {
      spread<float>(part, y, count, [=](size_t x) { return levels[x]; });
    } else if (format_.sample == SampleType::f32) {
      spread<float>(part, y, count, in_range);
    } else if (format_.has_range()) {
      spread<std::uint16_t>(part, y, count, [=](size_t x) { return whole(65535, in_range(x)); });
    } else {
      const float unit = format_.sample == SampleType::u16 ? 256 : 4;
      const int shift = format_.sample == SampleType::high10 ? 6 : 0;
      spread<std::uint16_t>(part, y, count, [=](size_t x) { return whole(256 * unit - 1, unit * levels[x]) << shift; });
    }
  }

  template <class T>
  void spread(const Component& part, int y, size_t count, const auto& sample) const {
    T* to = reinterpret_cast<T*>(frame_.row(part.plane, y)) + part.offset;
    if (const size_t step = part.step; step > 1) {
      for (size_t x = 0; x < count; ++x) to[x * step] = sample(x);
    } else {
      for (size_t x = 0; x < count; ++x) to[x] = sample(x);
    }
  }

  void store_chroma(int y, RgbRow& rgb) {
    const Component& part = format_.components[1];
    if (part.halved_down != 0 && y % 2 == 0 && y + 1 < frame_.height()) {
      for (LevelRow& row : above_) row.resize(frame_.width());
      return above_.swap(rgb);
    }
    const bool has_above = part.halved_down != 0 && y % 2 == 1;
    const size_t count = frame_.width();
    for (int c = 0; c < 3 && part.halved_across != 0; ++c) {
      const LevelRow& upper = has_above ? above_[c] : rgb[c];
      LevelRow& row = rgb[c];
      for (size_t x = 0; x < count / 2; ++x)
        mixed_[x] = (upper[2 * x] + upper[2 * x + 1] + row[2 * x] + row[2 * x + 1]) / 4;
      if (count % 2 == 1) mixed_[count / 2] = (upper.back() + row.back()) / 2;
      row.swap(mixed_);
    }
    const std::span chroma = std::span(mixed_).first(width(1));
    for (int c = 1; c < 3; ++c) {
      mix(to_yuv_.weights[c], to_yuv_.offset[c], rgb, chroma);
      store(c, y >> part.halved_down, chroma);
    }
  }

  const Frame& frame_;
  const FormatTraits& format_;
  ColorMap to_yuv_;
  SampleRange range_;
  bool is_raw_;  ///< Floats that are neither scaled nor clamped.
  LevelRow mixed_;
  RgbRow above_;
  std::vector<std::uint8_t> bytes_;
};

}  // namespace tercel
