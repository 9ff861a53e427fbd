#pragma once

#include "devices/cuda/kernels/quads.h"
#include "frames/taps.h"

namespace tercel::cuda {

/// The pixels of a frame that make one pixel of an image, along one axis. These are the taps of `TapFinder`, but each
/// weight is a formula: a kernel has nowhere to list a number of taps that only the frame's size bounds.
class Footprint {
 public:
  TERCEL_KERNEL_CODE void find(const AxisFit& axis, int place) {
    const std::int64_t index = place - axis.offset;
    count_ = 0;
    if (index < 0 || index >= axis.resized) return;
    filter_ = axis.filter;
    const auto resized = static_cast<double>(axis.resized);
    const double step = is_rounded() ? axis.length / resized : 1 / (resized / axis.length);
    const auto at = static_cast<double>(index);
    if (filter_ == Resampling::nearest || filter_ == Resampling::pillow_nearest) {
      cover(filter_ == Resampling::nearest ? at * step : running_center(index, step), 1);
    } else if (filter_ == Resampling::linear || filter_ == Resampling::cubic) {
      center_ = (at + 0.5) * step - 0.5;
      filter_ == Resampling::linear ? cover(center_, 2) : cover(floor(center_) - 1, 4);
    } else if (filter_ == Resampling::area && axis.enlarges) {
      const double first = floor(at * step);
      const auto past = static_cast<float>(at + 1 - (first + 1) * (resized / axis.length));
      filter_ = Resampling::linear;
      center_ = first + (past > 0 ? past - floorf(past) : 0);
      cover(center_, 2);
    } else if (filter_ == Resampling::area) {
      center_ = at * step;
      spread_ = step;
      cover(center_, ceil(center_ + step) - floor(center_));
    } else {
      center_ = (at + 0.5) * step;
      spread_ = greater(step, 1.0);
      const int lobes = static_cast<int>(filter_) - static_cast<int>(Resampling::pillow_nearest);
      const double first = round(greater(center_ - lobes * spread_, 0.0));
      cover(first, lesser<double>(round(center_ + lobes * spread_), axis.length) - first);
    }
    sum_ = 0;
    for (int tap = 0; tap < count_; ++tap) sum_ += shape(tap);
  }

  /// None for padding.
  TERCEL_KERNEL_CODE int count() const { return count_; }

  /// Pixels outside the region stand for the nearest one inside it.
  TERCEL_KERNEL_CODE int pixel(const AxisFit& axis, int tap) const {
    return axis.start + clamped(first_ + tap, 0, axis.length - 1);
  }

  TERCEL_RARE_KERNEL_CODE float weight(int tap) const {
    const double share = shape(tap) / sum_;
    return static_cast<float>(is_rounded() ? round(share * kWeightScale) / kWeightScale : share);
  }

 private:
  TERCEL_KERNEL_CODE bool is_rounded() const { return filter_ >= Resampling::pillow_nearest; }

  TERCEL_KERNEL_CODE void cover(double first, double count) {
    first_ = static_cast<int>(floor(first));
    count_ = static_cast<int>(count);
  }

  // Pillow adds up its steps, and their rounding errors decide ties.
  TERCEL_KERNEL_CODE static double running_center(std::int64_t index, double step) {
    if (index > 1 << 17) return (static_cast<double>(index) + 0.5) * step;
    double center = step / 2;
    for (int i = 0; i < static_cast<int>(index); ++i) center += step;
    return center;
  }

  TERCEL_RARE_KERNEL_CODE double shape(int tap) const {
    const double pixel = first_ + tap;
    const double t = fabs(is_rounded() ? (pixel + 0.5 - center_) / spread_ : pixel - center_);
    switch (filter_) {
      case Resampling::linear:
      case Resampling::pillow_bilinear: return greater(1 - t, 0.0);
      case Resampling::cubic:
      case Resampling::pillow_bicubic: {
        const double slope = filter_ == Resampling::cubic ? -0.75 : -0.5;
        return t < 1 ? (1 - t) * (1 + t - (slope + 2) * t * t) : t < 2 ? slope * (t - 1) * (t - 2) * (t - 2) : 0;
      }
      case Resampling::area: return lesser(pixel + 1, center_ + spread_) - greater(pixel, center_);
      case Resampling::pillow_lanczos: {
        const double angle = 3.14159265358979323846 * t;
        return t == 0 ? 1 : t < 3 ? 3 * sin(angle) * sin(angle / 3) / (angle * angle) : 0;
      }
      default: return 1;
    }
  }

  // Shared memory takes no initialisers.
  double center_;  ///< For `area`, where the pixel starts.
  double spread_;
  double sum_;
  int first_;
  int count_;
  Resampling filter_;
};

}  // namespace tercel::cuda
