#pragma once

#include <array>
#include <type_traits>

#include "frames/pixel_format.h"
#include "frames/taps.h"

namespace tercel {

inline int count_of(Channels channels) { return channels == Channels::rgb || channels == Channels::bgr ? 3 : 1; }

/// All that a device needs to make one image from one region of a frame. It is plain data, and owns nothing.
///
/// Integer samples become whole levels of RGB first. Rows are resized before columns, and the result is rounded to
/// whole levels again; with Pillow's filters, so is what passes between the two. Floats are never rounded.
struct FrameJob {
  std::array<Plane, 3> planes;
  FormatTraits format;
  ColorSpace color;
  Channels channels{};
  AxisFit across;
  AxisFit down;

  Color fill{};
  Color mean{};
  Color std{};
  float divisor = 1;
  DType dtype = DType::f32;  ///< If it has half precision, the results are rounded to that, though they stay f32.
  Location location;         ///< Of the planes.

  /// The row of a component's plane that serves the frame's row `y`.
  const std::uint8_t* row(int component, int y) const {
    const Component& part = format.components[component];
    return static_cast<const std::uint8_t*>(planes[part.plane].data) +
           (y >> part.halved_down) * planes[part.plane].pitch;
  }
  float normalized(float level, int channel) const { return (level / divisor - mean[channel]) / std[channel]; }

  /// Its size as a row of the u32 tensor that carries it.
  static constexpr int64_t words() { return sizeof(FrameJob) / sizeof(std::uint32_t); }
};
static_assert(std::is_trivially_copyable_v<FrameJob>);

}  // namespace tercel
