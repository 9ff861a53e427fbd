#pragma once

// What a description may ask for that cannot be done while a model reads the frame. Each step takes a host frame, and
// makes a new one that has no description.

#include <span>

#include "frames/pixel_format.h"

namespace tercel {

Frame deinterlaced(const Frame& frame, FieldOrder order);

Frame turned(const Frame& frame, Orientation orientation);

/// For a format with alpha.
Frame unpremultiplied(const Frame& frame);

/// Calls `body` with a sample of the C++ type that holds the format's.
decltype(auto) with_sample_type(const FormatTraits& format, const auto& body) {
  if (format.sample == SampleType::u8) return body(std::uint8_t());
  if (format.sample == SampleType::f32) return body(float());
  return body(std::uint16_t());
}

template <class Sample>
std::span<Sample> samples_of(const Frame& frame, size_t plane, int y) {
  return {reinterpret_cast<Sample*>(frame.row(plane, y)), frame.row_bytes(plane) / sizeof(Sample)};
}

}  // namespace tercel
