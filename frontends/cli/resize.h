#pragma once

#include "picture.h"

namespace tercel::cli {

enum class Fit {
  stretch,  ///< The whole picture, distorted.
  crop,     ///< The centre of the picture, in proportion.
};

enum class Resample {
  linear,  ///< OpenCV's INTER_LINEAR: two taps, however much the picture shrinks.
  pillow_bilinear,
  pillow_bicubic,
};

struct Resize {
  int width = 0;
  int height = 0;
  Fit fit = Fit::crop;
  double crop_fraction = 1;  ///< The share of each side of the fitted picture that is kept, about its centre.
  Resample resample = Resample::pillow_bilinear;
};

/// Fits a picture to a size, with the geometry of torchvision and timm.
Picture resize(const Picture& source, const Resize& target);

}  // namespace tercel::cli
