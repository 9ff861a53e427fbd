#pragma once

// Resizing along one axis, by the rules of OpenCV and Pillow.

#include <cstdint>
#include <vector>

#include "tercel/preprocess.h"

namespace tercel {

/// How `length` pixels of a frame, from `start` on, come to lie along one axis of an image.
struct AxisFit {
  std::int64_t resized = 1;  ///< Their number once resized.
  std::int64_t offset = 0;   ///< Where the first of those lies in the image: after padding, or before a crop.
  int start = 0;
  int length = 1;
  Resampling filter{};
  bool enlarges = false;  ///< Along either axis, which makes `area` another filter on both.

  friend bool operator==(const AxisFit&, const AxisFit&) = default;
};

/// Pillow's weights are whole multiples of the inverse of this. The rounding of its results depends on that.
inline constexpr int kWeightScale = 1 << 22;

/// Halves go away from zero.
inline int fixed_point(double weight) { return static_cast<int>(weight * kWeightScale + (weight < 0 ? -0.5 : 0.5)); }

/// The weights of consecutive pixels of a frame in one pixel of an image. They sum to 1, but for rounding.
struct Taps {
  int first = 0;
  std::vector<double> weights;
};

/// Finds the taps of an axis's pixels, most quickly in ascending order.
class TapFinder {
 public:
  explicit TapFinder(const AxisFit& axis);

  /// For a pixel of the image that is not padding.
  void find(std::int64_t place, Taps& taps);

 private:
  void add_linear(double position, Taps& taps) const;
  void add_cubic(double position, Taps& taps) const;
  void add_area(std::int64_t index, Taps& taps) const;
  void add_widened(std::int64_t index, Taps& taps) const;
  double running_center(std::int64_t index);

  /// Pixels outside the region stand for the nearest one inside it.
  void add(std::int64_t pixel, double weight, Taps& taps) const;

  AxisFit axis_;
  double step_;  ///< Frame pixels in one of the image's.
  std::int64_t reached_ = 0;
  double center_;
};

/// Whether the filter has more taps the more a picture shrinks, so that it skips no pixel.
inline bool widens(Resampling filter) { return filter == Resampling::area || filter > Resampling::pillow_nearest; }

inline bool is_pillows(Resampling filter) { return filter >= Resampling::pillow_nearest; }

}  // namespace tercel
