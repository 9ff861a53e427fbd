#pragma once

#include "pictures/codecs/tiff_file.h"
#include "tercel/tensor.h"

namespace tercel::pictures {

/// The first `channels` samples of each pixel, from strips or tiles, interleaved or in planes. They keep their values,
/// in the narrowest type that holds them.
Tensor read_tiff_samples(TiffFile& file, int width, int height, int channels);

/// Bytes of RGB, by libtiff's own conversion: for YCbCr, which may be subsampled, and for logarithmic light.
Tensor read_tiff_as_rgb(TiffFile& file, int width, int height);

}  // namespace tercel::pictures
