#include "tercel/frame.h"

#include <algorithm>
#include <cstring>

#include "base/brief_buffer.h"
#include "base/location.h"
#include "frames/pixel_format.h"

namespace tercel {
namespace {

/// The component of a plane whose samples lie furthest apart, and so decide how long its rows are.
const Component& widest_in(const FormatTraits& format, size_t plane) {
  require_argument(plane < format.planes(), "{} has no plane {}", format.name, plane);
  const auto step = [&](const Component& part) { return std::cmp_equal(part.plane, plane) ? part.step : 0; };
  return *std::ranges::max_element(format.components, {}, step);
}

int rows_of(const FormatTraits& format, size_t plane, int height) {
  const int halved = widest_in(format, plane).halved_down;
  return (height + halved) >> halved;
}

size_t row_bytes_of(const FormatTraits& format, size_t plane, int width) {
  const Component& part = widest_in(format, plane);
  return static_cast<size_t>((width + part.halved_across) >> part.halved_across) * part.step * format.sample_bytes();
}

void require_size(int width, int height) {
  require_argument(std::min(width, height) >= 1 && std::max(width, height) <= Frame::kMaxSide,
                   "a frame's sides are from 1 to {}, got {}x{}", Frame::kMaxSide, width, height);
}

}  // namespace

Frame::Frame(PixelFormat format, int width, int height, std::span<const Plane> planes, ColorSpace color,
             std::shared_ptr<void> owner, Location location)
    : plane_count_(planes.size()),
      width_(width),
      height_(height),
      format_(format),
      color_(color),
      location_(location),
      owner_(std::move(owner)) {
  const FormatTraits& traits = traits_of(format);
  require_size(width, height);
  require_argument(color.matrix <= ColorMatrix::opencv && color.range <= ColorRange::full,
                   "there is no such color space");
  require_argument(
      color.matrix != ColorMatrix::opencv || (color.range == ColorRange::limited && traits.sample_bytes() != 2),
      "the matrix opencv is for 8 bits in limited range");
  require_argument(planes.size() == traits.planes(), "{} has {} plane{}, got {}", format, traits.planes(),
                   traits.planes() == 1 ? "" : "s", planes.size());
  for (size_t index = 0; index < planes.size(); ++index) {
    const auto [data, pitch] = planes_[index] = planes[index];
    const auto length = static_cast<std::ptrdiff_t>(row_bytes(index));
    require_argument(data != nullptr, "plane {} of a {} frame is null", index, format);
    require_argument(pitch >= length || pitch <= -length || rows(index) == 1,
                     "plane {} of a {}x{} {} frame has rows of {} bytes, but a pitch of {}", index, width, height,
                     format, length, pitch);
    require_argument((reinterpret_cast<std::uintptr_t>(data) | pitch) % traits.sample_bytes() == 0,
                     "the rows in plane {} of a {} frame are not aligned to {} bytes", index, format,
                     traits.sample_bytes());
  }
}

Frame Frame::allocate(PixelFormat format, int width, int height, ColorSpace color) {
  const FormatTraits& traits = traits_of(format);
  require_size(width, height);
  std::array<size_t, 4> starts{};
  for (size_t index = 0; index < traits.planes(); ++index) {
    starts[index + 1] = starts[index] + row_bytes_of(traits, index, width) * rows_of(traits, index, height);
  }
  const Buffer memory = allocate_briefly(starts[traits.planes()]);
  std::array<Plane, 3> planes;
  for (size_t index = 0; index < traits.planes(); ++index) {
    planes[index] = {memory.data() + starts[index], static_cast<std::ptrdiff_t>(row_bytes_of(traits, index, width))};
  }
  return {format, width, height, std::span(planes).first(traits.planes()), color, memory.owner()};
}

int Frame::rows(size_t plane) const { return rows_of(traits_of(format_), plane, height_); }

size_t Frame::row_bytes(size_t plane) const { return row_bytes_of(traits_of(format_), plane, width_); }

Frame Frame::clone() const {
  if (empty()) return {};
  require_on_host(location_, "a frame to be copied");
  Frame copy = allocate(format_, width_, height_, color_);
  copy.description_ = description_;
  for (size_t plane = 0; plane < plane_count_; ++plane) {
    const size_t length = row_bytes(plane);
    for (int y = 0, count = rows(plane); y < count; ++y) std::memcpy(copy.row(plane, y), row(plane, y), length);
  }
  return copy;
}

}  // namespace tercel
