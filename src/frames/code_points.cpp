// The numbers by which files describe their pixels.

#include <cstdlib>

#include "tercel/frame.h"

namespace tercel {

Orientation orientation_from_exif(int number) {
  return number >= 1 && number <= 8 ? static_cast<Orientation>(number) : Orientation::upright;
}

// A stored (x, y) is shown at (m0 x + m3 y, m1 x + m4 y).
Orientation orientation_from_matrix(std::span<const std::int32_t, 9> matrix) {
  using enum Orientation;
  if (std::llabs(matrix[1]) <= std::llabs(matrix[0]))
    return matrix[0] < 0 ? (matrix[4] < 0 ? turn_half : mirror) : (matrix[4] < 0 ? flip : upright);
  return matrix[1] < 0 ? (matrix[3] < 0 ? transverse : turn_left) : (matrix[3] < 0 ? turn_right : transpose);
}

ColorPrimaries primaries_from_h273(int code) {
  switch (code) {
    case 9: return ColorPrimaries::bt2020;
    case 11:  // The cinema's P3 differs only in its white, which the eye adapts to.
    case 12: return ColorPrimaries::display_p3;
    default: return ColorPrimaries::bt709;
  }
}

ColorTransfer transfer_from_h273(int code) {
  switch (code) {
    case 8: return ColorTransfer::linear;
    case 16: return ColorTransfer::pq;
    case 18: return ColorTransfer::hlg;
    default: return ColorTransfer::srgb;
  }
}

ColorMatrix matrix_from_h273(int code) {
  switch (code) {
    case 1:
    case 7: return ColorMatrix::bt709;  // SMPTE 240M's is within a level or two of it.
    case 9:
    case 10: return ColorMatrix::bt2020;
    default: return ColorMatrix::bt601;
  }
}

}  // namespace tercel
