#include "vision/recipe/test_picture.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <random>
#include <span>

namespace tercel {
namespace {

/// The standard fixes what an engine gives, but not what a distribution makes of it.
double uniform(std::minstd_rand& random, double low, double high) {
  return low + (high - low) * static_cast<double>(random()) / std::minstd_rand::max();
}

std::span<uint8_t> samples_of(const Frame& picture, int y) {
  return {reinterpret_cast<uint8_t*>(picture.row(0, y)), picture.row_bytes(0)};
}

struct Disc {
  double x, y, radius;
  std::array<double, 3> color;

  /// Its edge is blended over one pixel.
  void paint(const Frame& picture) const {
    const auto within = [](double place, int size) { return std::clamp(static_cast<int>(place), 0, size); };
    const int left = within(x - radius - 1, picture.width()), right = within(x + radius + 2, picture.width());
    for (int row = within(y - radius - 1, picture.height()); row < within(y + radius + 2, picture.height()); ++row) {
      const std::span<uint8_t> samples = samples_of(picture, row);
      for (int column = left; column < right; ++column) {
        const double across = column + 0.5 - x, down = row + 0.5 - y;
        const double cover = std::clamp(radius + 0.5 - std::sqrt(across * across + down * down), 0.0, 1.0);
        for (int channel = 0; channel < 3 && cover > 0; ++channel) {
          uint8_t& sample = samples[3 * column + channel];
          sample = static_cast<uint8_t>(std::lrint(sample + cover * (color[channel] - sample)));
        }
      }
    }
  }
};

}  // namespace

Frame test_picture(int width, int height, int scale) {
  constexpr double kLeastRadius = 2.5, kGreatestRadius = 50;
  constexpr int64_t kPixelsPerDisc = 40;  // The discs then cover the picture about three times.
  Frame picture = Frame::allocate(PixelFormat::rgb, width * scale, height * scale);
  for (int y = 0; y < picture.height(); ++y) std::ranges::fill(samples_of(picture, y), 128);
  std::minstd_rand random;
  for (int64_t count = int64_t{width} * height / kPixelsPerDisc + 1; count > 0; --count) {
    // The number of discs falls with the cube of their radius, which makes every scale look alike.
    const double radius = kLeastRadius / std::sqrt(uniform(random, std::pow(kLeastRadius / kGreatestRadius, 2), 1));
    Disc disc{uniform(random, 0, picture.width()), uniform(random, 0, picture.height()), radius * scale, {}};
    const double grey = uniform(random, 40, 215);
    for (double& level : disc.color) level = grey + uniform(random, -30, 30);
    disc.paint(picture);
  }
  return picture;
}

Frame with_noise(const Frame& picture) {
  Frame noisy = picture.clone();
  std::minstd_rand random;
  for (int y = 0; y < noisy.height(); ++y) {
    for (uint8_t& sample : samples_of(noisy, y)) {
      double level = sample;
      for (int term = 0; term < 3; ++term) level += uniform(random, -12, 12);  // Near Gaussian, with a deviation of 12.
      sample = static_cast<uint8_t>(std::clamp(std::lrint(level), 0L, 255L));
    }
  }
  return noisy;
}

}  // namespace tercel
