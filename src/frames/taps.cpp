#include "frames/taps.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace tercel {
namespace {

double triangle(double x) { return std::max(0.0, 1 - std::abs(x)); }

/// Keys's cubic, whose slope at 1 is `a`.
double cubic(double x, double a) {
  const double t = std::abs(x);
  if (t < 1) return ((a + 2) * t - (a + 3)) * t * t + 1;
  return t < 2 ? (((t - 5) * t + 8) * t - 4) * a : 0;
}

double sinc(double x) { return x == 0 ? 1 : std::sin(std::numbers::pi * x) / (std::numbers::pi * x); }

double lanczos(double x) { return std::abs(x) < 3 ? sinc(x) * sinc(x / 3) : 0; }

/// Below this, a weight is what rounding left of a zero.
constexpr double kNegligible = 1e-9;

}  // namespace

// Which way the step is rounded decides between two pixels for the nearest ones, and the two libraries differ.
TapFinder::TapFinder(const AxisFit& axis)
    : axis_(axis),
      step_(is_pillows(axis.filter) ? axis.length / static_cast<double>(axis.resized)
                                    : 1 / (static_cast<double>(axis.resized) / axis.length)),
      center_(step_ / 2) {}

void TapFinder::find(std::int64_t place, Taps& taps) {
  const std::int64_t index = place - axis_.offset;
  const double position = (index + 0.5) * step_ - 0.5;
  taps.weights.clear();
  switch (axis_.filter) {
    case Resampling::nearest: add(static_cast<std::int64_t>(index * step_), 1.0, taps); break;
    case Resampling::pillow_nearest: add(static_cast<std::int64_t>(running_center(index)), 1.0, taps); break;
    case Resampling::linear: add_linear(position, taps); break;
    case Resampling::cubic: add_cubic(position, taps); break;
    case Resampling::area: add_area(index, taps); break;
    default: add_widened(index, taps);
  }
  const double sum = std::accumulate(taps.weights.begin(), taps.weights.end(), 0.0);
  for (double& weight : taps.weights) {
    weight /= sum;
    if (is_pillows(axis_.filter)) weight = static_cast<double>(fixed_point(weight)) / kWeightScale;
  }
  taps.first += axis_.start;
}

void TapFinder::add_linear(double position, Taps& taps) const {
  const double left = std::floor(position);
  add(static_cast<std::int64_t>(left), 1 - (position - left), taps);
  add(static_cast<std::int64_t>(left) + 1, position - left, taps);
}

void TapFinder::add_cubic(double position, Taps& taps) const {
  const auto left = static_cast<std::int64_t>(std::floor(position));
  for (std::int64_t pixel = left - 1; pixel <= left + 2; ++pixel) add(pixel, cubic(pixel - position, -0.75), taps);
}

void TapFinder::add_area(std::int64_t index, Taps& taps) const {
  const double from = index * step_;
  const auto first = static_cast<std::int64_t>(from);
  if (axis_.enlarges) {
    const auto past = static_cast<float>(index + 1 - (first + 1) * (static_cast<double>(axis_.resized) / axis_.length));
    add_linear(first + (past > 0 ? static_cast<double>(past - std::floor(past)) : 0), taps);
    return;
  }
  const double to = from + step_;
  for (std::int64_t pixel = first; pixel < to; ++pixel) {
    add(pixel, std::min<double>(pixel + 1, to) - std::max<double>(pixel, from), taps);
  }
}

// Pillow drops the taps that fall outside.
void TapFinder::add_widened(std::int64_t index, Taps& taps) const {
  const int lobes = axis_.filter == Resampling::pillow_bilinear  ? 1
                    : axis_.filter == Resampling::pillow_bicubic ? 2
                                                                 : 3;
  const double spread = std::max(step_, 1.0);
  const double center = (index + 0.5) * step_;
  const auto end = std::min<std::int64_t>(std::llround(center + lobes * spread), axis_.length);
  for (std::int64_t pixel = std::llround(std::max(center - lobes * spread, 0.0)); pixel < end; ++pixel) {
    const double x = (pixel + 0.5 - center) / spread;
    add(pixel, lobes == 1 ? triangle(x) : lobes == 2 ? cubic(x, -0.5) : lanczos(x), taps);
  }
}

// Pillow adds up its steps, and their rounding errors decide ties. No real picture is as long as the limit here.
double TapFinder::running_center(std::int64_t index) {
  constexpr std::int64_t kMostSteps = 1 << 17;
  if (index > kMostSteps) return (index + 0.5) * step_;
  if (index < reached_) *this = TapFinder(axis_);
  for (; reached_ < index; ++reached_) center_ += step_;
  return center_;
}

void TapFinder::add(std::int64_t pixel, double weight, Taps& taps) const {
  if (std::abs(weight) < kNegligible) return;
  const auto inside = static_cast<int>(std::clamp<std::int64_t>(pixel, 0, axis_.length - 1));
  if (taps.weights.empty()) taps.first = inside;
  while (std::ssize(taps.weights) <= inside - taps.first) taps.weights.push_back(0);
  taps.weights.back() += weight;
}

}  // namespace tercel
