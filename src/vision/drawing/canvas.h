#pragma once

#include <span>

#include "frames/pixel_format.h"
#include "vision/drawing/coverage.h"

namespace tercel {

/// Paints in RGB colors on the planes of a frame of any format. Whatever lies outside the frame is left out.
class Canvas {
 public:
  explicit Canvas(const Frame& frame);

  Region bounds() const { return {0, 0, frame_.width(), frame_.height()}; }

  /// Each of the region's `values`, times `opacity`, is the paint's share in that pixel.
  void paint(const Region& region, std::span<const std::uint8_t> values, float opacity, const Color& color) const;
  void paint(const Coverage& shape, const Color& color) const { paint(shape.region, shape.values, 1 / 255.0F, color); }

  void fill(const Region& region, const Color& color) const;

  /// A line with round ends, or a dot if they are the same.
  void stroke(Point from, Point to, float radius, const Color& color) const;

 private:
  void paint_with_alpha(int x, int y, std::span<float> shares, const Color& samples) const;

  const Frame& frame_;
  const FormatTraits& format_;
  ColorMap to_samples_;  ///< From RGB to the numbers that are stored.
};

}  // namespace tercel
