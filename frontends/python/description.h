#pragma once

#include <nanobind/nanobind.h>

#include "names.h"
#include "tercel/frame.h"

/// Python's words for what a frame's samples mean. Every function needs the GIL.
namespace tercel::python {

namespace nb = nanobind;

inline constexpr Names<ColorMatrix, 4> kMatrices{"matrix", {"bt601", "bt709", "bt2020", "opencv"}};
inline constexpr Names<ColorRange, 2> kRanges{"range", {"limited", "full"}};

PixelFormat parse_format(std::string_view word);

/// From two numbers.
SampleRange to_sample_range(nb::handle pair);

/// From the keywords of `Frame`, in a dict that has to outlive the result, since that borrows its profile.
FrameDescription to_description(nb::handle keywords);

/// The way back, without the profile.
nb::dict keywords_of(const FrameDescription& description);

}  // namespace tercel::python
