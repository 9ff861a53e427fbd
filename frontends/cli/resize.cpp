#include "resize.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tercel::cli {
namespace {

/// The weights of consecutive source pixels in one pixel of the result.
struct Taps {
  int first = 0;
  std::vector<float> weights;
};

double triangle(double x) { return std::max(0.0, 1 - std::abs(x)); }

/// Keys's cubic with a = -0.5.
double cubic(double x) {
  const double t = std::abs(x);
  if (t < 1) return (1.5 * t - 2.5) * t * t + 1;
  return t < 2 ? ((-0.5 * t + 2.5) * t - 4) * t + 2 : 0;
}

/// For an axis of `source` pixels that is resized to `resized`, the taps of the `kept` pixels in the middle.
std::vector<Taps> axis_taps(int source, double resized, int kept, Resample resample) {
  const double step = source / resized;
  const double spread = resample == Resample::linear ? 1 : std::max(step, 1.0);
  const bool bicubic = resample == Resample::pillow_bicubic;
  const double reach = (bicubic ? 2 : 1) * spread;
  const double margin = std::nearbyint((resized - kept) / 2);

  std::vector<Taps> axis(kept);
  for (int i = 0; i < kept; ++i) {
    const double centre = (margin + i + 0.5) * step;
    auto& [first, weights] = axis[i];
    first = static_cast<int>(std::max(0.0, std::round(centre - reach)));
    const int end = static_cast<int>(std::min<double>(source, std::round(centre + reach)));
    for (int tap = first; tap < end; ++tap) {
      weights.push_back(static_cast<float>((bicubic ? cubic : triangle)((tap + 0.5 - centre) / spread)));
    }
    const float sum = std::reduce(weights.begin(), weights.end());
    for (float& weight : weights) weight /= sum;
  }
  return axis;
}

/// The weighted sum of samples that lie `stride` apart. Like Pillow, each pass rounds and clamps to a byte.
std::uint8_t blend(const std::uint8_t* samples, std::size_t stride, const std::vector<float>& weights) {
  float sum = 0.5F;
  for (std::size_t i = 0; i < weights.size(); ++i) sum += weights[i] * static_cast<float>(samples[i * stride]);
  return static_cast<std::uint8_t>(std::clamp(sum, 0.0F, 255.0F));
}

}  // namespace

Picture resize(const Picture& source, const Resize& target) {
  double width = std::floor(target.width / target.crop_fraction);
  double height = std::floor(target.height / target.crop_fraction);
  if (target.fit == Fit::crop) {
    if (source.width * height > source.height * width) {
      width = std::floor(height * source.width / source.height);
    } else {
      height = std::floor(width * source.height / source.width);
    }
  }
  const std::vector<Taps> across = axis_taps(source.width, width, target.width, target.resample);
  const std::vector<Taps> down = axis_taps(source.height, height, target.height, target.resample);

  const std::size_t top = down.front().first;
  const std::size_t bottom = down.back().first + down.back().weights.size();
  const std::size_t row_bytes = std::size_t{3} * target.width;
  std::vector<std::uint8_t> narrowed;
  narrowed.reserve((bottom - top) * row_bytes);
  for (std::size_t y = top; y < bottom; ++y) {
    for (const Taps& taps : across) {
      const std::uint8_t* pixel = &source.rgb[3 * (y * source.width + taps.first)];
      for (int channel = 0; channel < 3; ++channel) narrowed.push_back(blend(pixel + channel, 3, taps.weights));
    }
  }

  Picture result{target.width, target.height};
  result.rgb.reserve(target.height * row_bytes);
  for (const Taps& taps : down) {
    const std::uint8_t* row = &narrowed[(taps.first - top) * row_bytes];
    for (std::size_t i = 0; i < row_bytes; ++i) result.rgb.push_back(blend(row + i, row_bytes, taps.weights));
  }
  return result;
}

}  // namespace tercel::cli
