#pragma once

#include <algorithm>
#include <cstdint>

#include "graph/ops.h"

namespace tercel::cpu {

struct Range {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
  bool empty() const { return end <= begin; }
  /// The part inside `bounds`, which may be empty.
  Range within(Range bounds) const {
    const int64_t first = std::max(begin, bounds.begin);
    return {first, std::max(first, std::min(end, bounds.end))};
  }
  /// At most `count` from `first` on.
  Range from(int64_t first, int64_t count) const { return {first, std::min(first + count, end)}; }

  Range moved(int64_t distance) const { return {begin + distance, end + distance}; }
  friend bool operator==(const Range&, const Range&) = default;
};

/// Piece `index` of `count` nearly equal ones, with borders at multiples of `grain` from the start.
inline Range piece_of(Range whole, int64_t index, int64_t count, int64_t grain = 1) {
  if (count == 1) return whole;
  const int64_t units = ceil_div(whole.size(), grain);
  return Range{whole.begin + units * index / count * grain, whole.begin + units * (index + 1) / count * grain}.within(
      whole);
}

/// What a window reads for the results in `range`, padding included.
inline Range reach_of(const Window& window, Range range) {
  return {range.begin * window.stride - window.before,
          (range.end - 1) * window.stride - window.before + window.extent()};
}

/// The taps of the window at `position` that fall on an axis of this length.
inline Range taps_inside(const Window& window, int64_t position, int64_t length) {
  const int64_t start = position * window.stride - window.before;
  const auto taps_below = [&](int64_t limit) {
    return std::clamp<int64_t>(window.dilation == 1 ? limit - start : ceil_div(limit - start, window.dilation), 0,
                               window.size);
  };
  return {taps_below(0), taps_below(length)};
}

struct Extent {
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t channels = 1;

  int64_t pixels() const { return rows * columns; }
  int64_t elements() const { return pixels() * channels; }
};

/// A part of an image.
struct Box {
  Range rows;
  Range columns;
  Range channels;

  static Box all_of(const Extent& extent) { return {{0, extent.rows}, {0, extent.columns}, {0, extent.channels}}; }
  Extent extent() const { return {rows.size(), columns.size(), channels.size()}; }
};

/// Where the elements of an image lie. A stride of 0 repeats them. Memory may exist for only a part of the image, which
/// is why the place of (0, 0, 0) is an offset and not a pointer. Offsets and strides count elements, which are f32
/// unless the reader names another type.
struct Image {
  float* data;
  int64_t origin;
  int64_t row_stride;
  int64_t pixel_stride;
  int64_t channel_stride;

  static Image dense(float* data, int64_t columns, int64_t channels) {
    return {data, 0, columns * channels, channels, 1};
  }

  int64_t offset(int64_t row, int64_t column, int64_t channel) const {
    return origin + row * row_stride + column * pixel_stride + channel * channel_stride;
  }
  template <class T = float>
  T* at(int64_t row, int64_t column, int64_t channel) const {
    return reinterpret_cast<T*>(data) + offset(row, column, channel);
  }
  template <class T = float>
  T* at(const Box& box) const {
    return at<T>(box.rows.begin, box.columns.begin, box.channels.begin);
  }
  /// The place of (0, 0, 0), for elements of this many bytes.
  std::byte* corner(int64_t element_size) const { return reinterpret_cast<std::byte*>(data) + origin * element_size; }

  /// The image whose (0, 0, 0) is this place.
  Image from(int64_t row, int64_t column, int64_t channel) const {
    return {data, offset(row, column, channel), row_stride, pixel_stride, channel_stride};
  }
  Image from(const Box& box) const { return from(box.rows.begin, box.columns.begin, box.channels.begin); }

  /// The image that has this one's (0, 0, 0) at the start of `box`.
  Image moved_to(const Box& box) const { return from(-box.rows.begin, -box.columns.begin, -box.channels.begin); }

  /// With its pixels as channels, and its channels as pixels.
  Image transposed() const { return {data, origin, row_stride, channel_stride, pixel_stride}; }

  /// Whether rows of this many pixels follow one another as if they were one long row.
  bool is_seamless(int64_t columns) const { return row_stride == columns * pixel_stride; }

  friend bool operator==(const Image&, const Image&) = default;
};

}  // namespace tercel::cpu
