#include "media/libav/orientation.h"

extern "C" {
#include <libavutil/imgutils.h>
}

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <utility>

#include "media/libav/image.h"

namespace tercel::media {
namespace {

/// The stored pixels of one plane, in the order in which they are shown.
struct Walk {
  const std::uint8_t* start;
  std::ptrdiff_t across;
  std::ptrdiff_t down;
  int width;
  int height;
};

template <int kBytes>
void copy_pixels(Walk walk, std::uint8_t* target, std::ptrdiff_t pitch) {
  // A transposing copy reads a row for each column that it writes. This many stay in the L1 cache.
  constexpr int kStrip = 32;
  for (int left = 0; left < walk.width; left += kStrip) {
    const int right = std::min(left + kStrip, walk.width);
    for (int y = 0; y < walk.height; ++y) {
      for (int x = left; x < right; ++x) {
        std::memcpy(target + y * pitch + x * kBytes, walk.start + y * walk.down + x * walk.across, kBytes);
      }
    }
  }
}

constexpr std::array kCopyByPixelBytes{copy_pixels<1>, copy_pixels<2>, copy_pixels<3>, copy_pixels<4>};

Walk walk_plane(const AVFrame& stored, int plane, int pixel_bytes, Orientation orientation) {
  const AVPixFmtDescriptor& layout = layout_of(stored);
  const bool chroma = plane == 1 || plane == 2;
  Walk walk{stored.data[plane], pixel_bytes, stored.linesize[plane],
            AV_CEIL_RSHIFT(stored.width, chroma ? layout.log2_chroma_w : 0),
            AV_CEIL_RSHIFT(stored.height, chroma ? layout.log2_chroma_h : 0)};
  if (orientation.from_right) walk.start += (walk.width - 1) * std::exchange(walk.across, -walk.across);
  if (orientation.from_bottom) walk.start += (walk.height - 1) * std::exchange(walk.down, -walk.down);
  if (orientation.transposed) return {walk.start, walk.down, walk.across, walk.height, walk.width};
  return walk;
}

}  // namespace

Orientation Orientation::from_exif(int number) {
  return {number >= 5, number == 2 || number == 3 || number == 7 || number == 8,
          number == 3 || number == 4 || number == 6 || number == 7};
}

Orientation Orientation::from_matrix(const std::int32_t* matrix) {
  // A stored (x, y) is shown at (m0 x + m3 y, m1 x + m4 y).
  const bool transposed = std::fabs(matrix[1]) > std::fabs(matrix[0]);
  return {transposed, matrix[transposed ? 1 : 0] < 0, matrix[transposed ? 3 : 4] < 0};
}

Owned<AVFrame> turn_upright(Owned<AVFrame> stored, Orientation orientation) {
  if (orientation == Orientation{}) return stored;
  ImageType type = ImageType::of(*stored);
  if (layout_of(*stored).log2_chroma_w != layout_of(*stored).log2_chroma_h) {
    type.format = AV_PIX_FMT_YUV444P;  // No format is 4:2:2 on its side.
    stored = convert(*stored, type);
  }
  if (orientation.transposed) std::swap(type.width, type.height);
  Owned<AVFrame> shown = allocate_like(*stored, type);

  std::array<int, 4> pixel_bytes{};
  av_image_fill_max_pixsteps(pixel_bytes.data(), nullptr, &layout_of(*stored));
  for (int plane = 0; plane < av_pix_fmt_count_planes(type.format); ++plane) {
    const Walk walk = walk_plane(*stored, plane, pixel_bytes[plane], orientation);
    kCopyByPixelBytes.at(pixel_bytes[plane] - 1)(walk, shown->data[plane], shown->linesize[plane]);
  }
  return shown;
}

}  // namespace tercel::media
