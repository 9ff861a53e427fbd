#pragma once

#include <cstddef>
#include <vector>

#include "tercel/frame.h"

/// The two usual formats, which are not worth the time that libvips takes to start.
namespace tercel::pictures {

/// `frame` is `grey` or `rgb`.
std::vector<std::byte> encode_jpeg(const Frame& frame, int quality);

/// `frame` is grey, RGB or RGBA of 8 or 16 bits.
std::vector<std::byte> encode_png(const Frame& frame);

}  // namespace tercel::pictures
