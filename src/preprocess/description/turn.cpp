#include <algorithm>
#include <cstring>
#include <utility>

#include "preprocess/description/steps.h"

namespace tercel {
namespace {

/// Whether the last stored column is shown first.
bool starts_at_right(Orientation orientation) {
  using enum Orientation;
  return orientation == mirror || orientation == turn_half || orientation == transverse || orientation == turn_left;
}

bool starts_at_bottom(Orientation orientation) {
  using enum Orientation;
  return orientation == turn_half || orientation == flip || orientation == turn_right || orientation == transverse;
}

/// The stored pixels of one plane, in the order in which they are shown.
struct Walk {
  Walk(const Frame& frame, const Component& part, Orientation orientation)
      : start(frame.row(part.plane, 0)),
        across(int64_t{part.step} * traits_of(frame.format()).sample_bytes()),
        down(frame.planes()[part.plane].pitch),
        bytes(static_cast<int>(across)),
        width((frame.width() + part.halved_across) >> part.halved_across),
        height(frame.rows(part.plane)) {
    if (starts_at_right(orientation)) start += (width - 1) * std::exchange(across, -across);
    if (starts_at_bottom(orientation)) start += (height - 1) * std::exchange(down, -down);
    if (!is_sideways(orientation)) return;
    std::swap(across, down);
    std::swap(width, height);
  }

  const std::byte* start;
  std::ptrdiff_t across;
  std::ptrdiff_t down;
  int bytes;  ///< Of a pixel.
  int width;
  int height;
};

/// Sixteen bytes, in the vector registers that every 64-bit processor has.
template <int kBytes>
struct Lanes {
  static constexpr int kCount = 16 / kBytes;
  using Pixel =
      std::conditional_t<kBytes == 1, std::uint8_t, std::conditional_t<kBytes == 2, std::uint16_t, std::uint32_t>>;
  using Vector [[gnu::vector_size(16)]] = Pixel;

  /// The lanes of one half of each, in turn.
  template <int kHalf, int... kLane>
  static Vector zipped(Vector a, Vector b, std::integer_sequence<int, kLane...> /*lanes*/) {
    return __builtin_shufflevector(a, b, (kHalf * kCount / 2 + kLane / 2 + kLane % 2 * kCount)...);
  }

  /// Zipping the first half of the rows with the second, once for each bit of their count, transposes them.
  static void transpose(const std::byte* from, std::ptrdiff_t from_pitch, std::byte* to, std::ptrdiff_t to_pitch) {
    constexpr std::make_integer_sequence<int, kCount> kLanes;
    Vector rows[2][kCount];
#pragma GCC unroll 16
    for (int i = 0; i < kCount; ++i) std::memcpy(&rows[0][i], from + i * from_pitch, 16);
    int now = 0;
#pragma GCC unroll 4
    for (int done = 1; done < kCount; done *= 2, now ^= 1) {
#pragma GCC unroll 8
      for (int i = 0; i < kCount / 2; ++i) {
        rows[now ^ 1][2 * i] = zipped<0>(rows[now][i], rows[now][i + kCount / 2], kLanes);
        rows[now ^ 1][2 * i + 1] = zipped<1>(rows[now][i], rows[now][i + kCount / 2], kLanes);
      }
    }
#pragma GCC unroll 16
    for (int i = 0; i < kCount; ++i) std::memcpy(to + i * to_pitch, &rows[now][i], 16);
  }
};

/// For a walk whose rows are stored columns, and which has room for a tile. The last tiles overlap those before them.
template <int kBytes>
void transpose_pixels(const Walk walk, std::byte* target, std::ptrdiff_t pitch) {
  constexpr int kTile = Lanes<kBytes>::kCount;
  constexpr int kStrip = 64;
  for (int left = 0; left < walk.width; left += kStrip) {
    for (int top = 0; top < walk.height; top += kTile) {
      // A tile is read in the order of memory, which may be from its last row up.
      const int y = std::min(top, walk.height - kTile) + (walk.down < 0 ? kTile - 1 : 0);
      for (int next = left; next < std::min(left + kStrip, walk.width); next += kTile) {
        const std::ptrdiff_t x = std::min(next, walk.width - kTile);
        Lanes<kBytes>::transpose(walk.start + y * walk.down + x * walk.across, walk.across,
                                 target + y * pitch + x * kBytes, walk.down < 0 ? -pitch : pitch);
      }
    }
  }
}

template <int kBytes>
void copy_pixels(const Walk walk, std::byte* target, std::ptrdiff_t pitch) {
  if constexpr (kBytes == 1 || kBytes == 2 || kBytes == 4) {
    if (std::abs(walk.down) == kBytes && std::min(walk.width, walk.height) >= Lanes<kBytes>::kCount)
      return transpose_pixels<kBytes>(walk, target, pitch);
  }
  // A transposing copy reads a row for each column that it writes. This many stay in the first-level cache.
  const int strip = std::abs(walk.across) == kBytes ? walk.width : 64;
  for (int left = 0; left < walk.width; left += strip) {
    const int right = std::min(left + strip, walk.width);
    for (int y = 0; y < walk.height; ++y) {
      const std::byte* from = walk.start + y * walk.down;
      std::byte* to = target + y * pitch;
#pragma GCC unroll 8
      for (std::ptrdiff_t x = left; x < right; ++x) std::memcpy(to + x * kBytes, from + x * walk.across, kBytes);
    }
  }
}

template <int... kBytes>
void copy_pixels_of_any(const Walk& walk, std::byte* target, std::ptrdiff_t pitch) {
  ((walk.bytes == kBytes ? copy_pixels<kBytes>(walk, target, pitch) : void()), ...);
}

/// Halved chroma can be turned as it is only if its samples then cover the same pixels, and lie as the format has it.
bool turns_in_its_format(const Frame& frame, Orientation orientation) {
  const FormatTraits& format = traits_of(frame.format());
  const Component& chroma = format.components[1];
  if (format.model != ColorModel::yuv) return true;
  if (format.planes() == 1 || (is_sideways(orientation) && chroma.halved_across != chroma.halved_down)) return false;
  const bool splits_columns = starts_at_right(orientation) && (frame.width() & chroma.halved_across) != 0;
  const bool splits_rows = starts_at_bottom(orientation) && (frame.height() & chroma.halved_down) != 0;
  return !splits_columns && !splits_rows;
}

Frame with_whole_chroma(const Frame& frame) {
  const FormatTraits& format = traits_of(frame.format());
  const Frame result = Frame::allocate(format.sample == SampleType::u8 ? PixelFormat::i444 : PixelFormat::i416,
                                       frame.width(), frame.height(), frame.color());
  const auto widened = [&](int sample, size_t component) {
    if (format.sample == SampleType::u8) return sample;
    const int code = format.sample == SampleType::low10 ? sample & 1023 : sample >> 6;
    const int zero = component == 0 ? 0 : 512;
    const int surplus = frame.color().range == ColorRange::full ? (code - zero) * 63 / 1023 : 0;  // 1023 becomes 65535.
    return std::max(code * 64 + surplus, 0);
  };
  const auto repeat = [&]<class Sample>(Sample) {
    for (size_t c = 0; c < 3; ++c) {
      const Component part = format.components[c];
      for (int y = 0; y < frame.height(); ++y) {
        const auto from = samples_of<const Sample>(frame, part.plane, y >> part.halved_down).subspan(part.offset);
        const auto to = samples_of<Sample>(result, c, y);
        for (size_t x = 0; x < to.size(); ++x)
          to[x] = static_cast<Sample>(widened(from[(x >> part.halved_across) * part.step], c));
      }
    }
  };
  format.sample == SampleType::u8 ? repeat(std::uint8_t()) : repeat(std::uint16_t());
  return result;
}

}  // namespace

Frame turned(const Frame& frame, Orientation orientation) {
  const Frame stored = turns_in_its_format(frame, orientation) ? frame : with_whole_chroma(frame);
  const bool swaps = is_sideways(orientation);
  const Frame shown = Frame::allocate(stored.format(), swaps ? stored.height() : stored.width(),
                                      swaps ? stored.width() : stored.height(), stored.color());
  const FormatTraits& format = traits_of(stored.format());
  for (size_t plane = 0; plane < format.planes(); ++plane) {
    const Walk walk(stored, *std::ranges::find(format.components, plane, &Component::plane), orientation);
    copy_pixels_of_any<1, 2, 3, 4, 6, 8, 12>(walk, shown.row(plane, 0), shown.planes()[plane].pitch);
  }
  return shown;
}

}  // namespace tercel
