#pragma once

#include <array>

#include "tercel/detector.h"

namespace tercel {

/// Where a box is going: a Kalman filter with constant speed for each of its centre's coordinates and its sides.
/// Variances are in units of the box's size, so that near and far objects are followed alike.
class Motion {
 public:
  explicit Motion(const Box& box) : value_(coordinates_of(box)) {}

  Box box() const {
    const auto [x, y, width, height] = value_;
    return {static_cast<float>(x - width / 2), static_cast<float>(y - height / 2), static_cast<float>(x + width / 2),
            static_cast<float>(y + height / 2)};
  }

  void predict(double seconds) {
    for (size_t i = 0; i < value_.size(); ++i) value_[i] += speed_[i] * seconds;
    value_variance_ += seconds * (2 * covariance_ + seconds * speed_variance_ + kJitter);
    covariance_ += seconds * speed_variance_;
    speed_variance_ += seconds * kSwerve;
  }

  void correct(const Box& seen) {
    const double total = value_variance_ + kMeasurement;
    const double value_gain = value_variance_ / total, speed_gain = covariance_ / total;
    const Coordinates measured = coordinates_of(seen);
    for (size_t i = 0; i < value_.size(); ++i) {
      const double surprise = measured[i] - value_[i];
      value_[i] += value_gain * surprise;
      speed_[i] += speed_gain * surprise;
    }
    speed_variance_ -= speed_gain * covariance_;
    covariance_ *= 1 - value_gain;
    value_variance_ *= 1 - value_gain;
  }

  /// For a box that is out of sight, and would otherwise shrink or grow without end.
  void hold_size() { speed_[2] = speed_[3] = 0; }

 private:
  using Coordinates = std::array<double, 4>;

  static constexpr double kMeasurement = 0.05 * 0.05;  // A detector's box is off by about a twentieth of its size.
  static constexpr double kJitter = 0.02;              // Of the value, each second.
  static constexpr double kSwerve = 0.25;              // Of the speed, each second.

  static Coordinates coordinates_of(const Box& box) {
    const double x0 = box.x0, y0 = box.y0, x1 = box.x1, y1 = box.y1;
    return {(x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0};
  }

  Coordinates value_;
  Coordinates speed_{};

  // The same for all four, since they are measured together.
  double value_variance_ = kMeasurement;
  double covariance_ = 0;
  double speed_variance_ = 4;  // A new object may well cover twice its size in a second.
};

}  // namespace tercel
