#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "tercel/export.h"

namespace tercel {

/// What is done to the stored pixels to show them. The numbers are EXIF's.
enum class Orientation : std::uint8_t {
  upright = 1,
  mirror,      ///< Left and right change places.
  turn_half,   ///< By 180 degrees.
  flip,        ///< Top and bottom change places.
  transpose,   ///< Rows become columns.
  turn_right,  ///< A quarter, clockwise.
  transverse,  ///< As `transpose`, and then `turn_half`.
  turn_left,
};

/// An interlaced frame has two moments in it: one in the even rows, the top field, and one in the odd rows.
enum class FieldOrder : std::uint8_t { progressive, top_first, bottom_first };

/// What the fourth sample of `rgba`, `bgra` and `rgba16` means.
enum class Alpha : std::uint8_t {
  ignored,  ///< Nothing, as in most buffers of screens and cameras.
  straight,
  premultiplied,
};

/// The colors of pure red, green and blue. `bt709` has those of sRGB, and stands for BT.601's too.
enum class ColorPrimaries : std::uint8_t { bt709, bt2020, display_p3 };

/// How samples stand for light. `srgb` stands for every curve of standard dynamic range.
enum class ColorTransfer : std::uint8_t { srgb, linear, pq, hlg };

/// The samples that stand for black and for white. If they are equal, the range is not known.
struct SampleRange {
  float black = 0;
  float white = 0;

  bool is_known() const { return black != white; }

  friend bool operator==(const SampleRange&, const SampleRange&) = default;
};

/// What a file or a camera says of its pixels, beyond their format. A reader only fills this in, and `Frame::described`
/// and `Preprocess` obey it.
struct FrameDescription {
  Orientation orientation = Orientation::upright;
  FieldOrder fields = FieldOrder::progressive;
  Alpha alpha = Alpha::ignored;
  ColorPrimaries primaries = ColorPrimaries::bt709;
  ColorTransfer transfer = ColorTransfer::srgb;

  /// A stored pixel's width over its height, from 1/16 to 16.
  double pixel_aspect = 1;

  /// For grey and RGB of 16 bits or floats. Without it, floats run to 255. 16 bits then run to 65535, but are refused
  /// by a `Preprocess` if they fill little of that range, as 12 bits in 16 or the counts of a thermal camera do.
  std::optional<SampleRange> range;

  /// An ICC profile. One that is damaged or made for other channels is passed over, as viewers do. So is any profile
  /// where `primaries` or `transfer` is not the default.
  std::span<const std::byte> profile;
};

/// From the numbers that files have. One that is unknown or unspecified gives the default.
TERCEL_API Orientation orientation_from_exif(int number);
TERCEL_API ColorPrimaries primaries_from_h273(int code);
TERCEL_API ColorTransfer transfer_from_h273(int code);

/// The nearest to the 3x3 display matrix of MP4 and of FFmpeg.
TERCEL_API Orientation orientation_from_matrix(std::span<const std::int32_t, 9> matrix);

/// Whether the stored columns are shown as rows.
constexpr bool is_sideways(Orientation orientation) { return orientation >= Orientation::transpose; }

}  // namespace tercel
