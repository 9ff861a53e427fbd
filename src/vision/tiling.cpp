#include "vision/tiling.h"

#include <algorithm>
#include <cstring>

#include "base/shape.h"

namespace tercel {
namespace {

/// An image of either layout, as planes whose pixels have `depth` elements.
struct Planes {
  Planes(const Tensor& image, Layout layout) {
    const Shape& dims = image.shape();
    const bool planar = layout == Layout::nchw;
    count = planar ? dims[1] : 1;
    height = planar ? dims[2] : dims[1];
    width = planar ? dims[3] : dims[2];
    depth = planar ? 1 : dims[3];
  }

  int64_t offset(int64_t plane, int64_t y, int64_t x) const { return ((plane * height + y) * width + x) * depth; }

  int64_t count, height, width, depth;
};

}  // namespace

Tiling::Tiling(int64_t length, int64_t tile, int64_t overlap, int64_t stride)
    : length_(length), tile_(tile), overlap_(overlap), starts_{0} {
  if (stride > tile - overlap) stride = 1;
  const int64_t slack = ceil_div(std::max<int64_t>(length - tile, 0), stride);
  const int64_t steps = ceil_div(slack, (tile - overlap) / stride);
  for (int64_t step = 1; step <= steps; ++step) starts_.push_back(step * slack / steps * stride);
}

TileWeights Tiling::weights(int64_t index, int64_t scale) const {
  // How far the tiles from `next` on have taken over.
  const auto taken = [&](int64_t next, int64_t pixel) {
    if (next == 0 || next == count()) return next == 0 ? 1.0 : 0.0;
    const double past_seam = (pixel + 0.5) / scale - (starts_[next - 1] + tile_ + starts_[next]) / 2.0;
    if (overlap_ == 0) return past_seam > 0 ? 1.0 : 0.0;
    return std::clamp(0.5 + 2 * past_seam / overlap_, 0.0, 1.0);
  };
  TileWeights weights{.tile_start = starts_[index] * scale};
  for (int64_t pixel = weights.tile_start; pixel < std::min(starts_[index] + tile_, length_) * scale; ++pixel) {
    const double weight = taken(index, pixel) - taken(index + 1, pixel);
    if (weight <= 0) continue;
    if (weights.values.empty()) weights.first = pixel;
    weights.values.push_back(static_cast<float>(weight));
  }
  return weights;
}

void cut_tile(const Tensor& whole, Layout layout, int64_t x, int64_t y, const Tensor& tile) {
  const Planes from(whole, layout), to(tile, layout);
  const size_t element = size_of(tile.dtype()), pixel = element * to.depth;
  const int64_t inside = std::min(to.width, from.width - x);
  for (int64_t plane = 0; plane < to.count; ++plane) {
    for (int64_t row = 0; row < to.height; ++row) {
      const std::byte* source = whole.data() + from.offset(plane, std::min(y + row, from.height - 1), x) * element;
      std::byte* target = tile.data() + to.offset(plane, row, 0) * element;
      std::memcpy(target, source, inside * pixel);
      for (int64_t i = inside; i < to.width; ++i) std::memcpy(target + i * pixel, source + (inside - 1) * pixel, pixel);
    }
  }
}

void add_tile(const Tensor& tile, Layout layout, const TileWeights& across, const TileWeights& down,
              const Tensor& whole) {
  const Planes from(tile, layout), to(whole, layout);
  const float* sources = tile.values<float>().data();
  float* targets = whole.values<float>().data();
  for (int64_t plane = 0; plane < to.count; ++plane) {
    int64_t y = down.first;
    for (const float row_weight : down.values) {
      const float* source = sources + from.offset(plane, y - down.tile_start, across.first - across.tile_start);
      float* target = targets + to.offset(plane, y++, across.first);
      for (const float weight : across.values) {
        for (int64_t i = 0; i < to.depth; ++i) *target++ += row_weight * weight * *source++;
      }
    }
  }
}

}  // namespace tercel
