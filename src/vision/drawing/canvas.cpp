#include "vision/drawing/canvas.h"

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "base/location.h"
#include "frames/sample_range.h"
#include "frames/tone.h"

namespace tercel {
namespace {

ColorMap from_rgb(const Frame& frame, const FormatTraits& format) {
  if (format.model == ColorModel::yuv) return rgb_to_yuv(frame.color(), format.sample);
  if (format.model == ColorModel::grey) return {{kGrey}};
  return {{{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}}};
}

/// HDR's colors are painted no brighter than its white, and deep samples within the range that shows the picture.
ColorMap to_samples(const Frame& frame, const FormatTraits& format) {
  require_argument(!frame.empty(), "the frame is empty");
  require_on_host(frame.location(), "a frame to draw on");
  const float unit = format.sample == SampleType::u16 ? 256 : format.sample_bytes() == 2 ? 4 : 1;
  const auto [black, white] = visible_range(frame).value_or(SampleRange{0, 255 * unit});
  const float gain = white / 255 - black / 255;
  const float dimming = ToneMap::of(frame.description()).white() / 255;
  ColorMap map = from_rgb(frame, format);
  for (int c = 0; c < 3; ++c) {
    for (float& weight : map.weights[c]) weight *= gain * dimming;
    map.offset[c] = black + gain * map.offset[c];
  }
  return map;
}

/// Moves each sample towards `level` by its share. A sample is stored as a multiple of `unit`.
template <class Sample>
void blend(std::byte* row, int64_t first, int step, std::span<const float> shares, float level, int unit = 1) {
  Sample* sample = reinterpret_cast<Sample*>(row) + first;
  for (size_t i = 0; i < shares.size(); ++i) {
    if (shares[i] == 0) continue;
    Sample& stored = sample[i * step];
    if constexpr (std::is_floating_point_v<Sample>) {
      stored += (level - stored) * shares[i];
    } else {
      const int code = stored / unit;
      // NOLINTNEXTLINE(bugprone-incorrect-roundings): never negative.
      stored = static_cast<Sample>(static_cast<int>(code + (level - code) * shares[i] + 0.5F) * unit);
    }
  }
}

void blend(SampleType type, std::byte* row, int64_t first, int step, std::span<const float> shares, float level) {
  switch (type) {
    case SampleType::u8: return blend<std::uint8_t>(row, first, step, shares, std::clamp(level, 0.0F, 255.0F));
    case SampleType::f32: return blend<float>(row, first, step, shares, level);
    case SampleType::u16: return blend<std::uint16_t>(row, first, step, shares, std::clamp(level, 0.0F, 65535.0F));
    case SampleType::low10:
    case SampleType::high10:
      blend<std::uint16_t>(row, first, step, shares, std::clamp(level, 0.0F, 1023.0F),
                           type == SampleType::high10 ? 64 : 1);
  }
}

}  // namespace

Canvas::Canvas(const Frame& frame)
    : frame_(frame), format_(traits_of(frame.format())), to_samples_(to_samples(frame, format_)) {}

void Canvas::paint(const Region& region, std::span<const std::uint8_t> values, float opacity,
                   const Color& color) const {
  const Region seen = intersection(region, bounds());
  if (seen.width == 0) return;
  const int right = seen.x + seen.width, bottom = seen.y + seen.height;
  const Color levels = to_samples_(color);
  std::vector<float> shares;
  if (frame_.description().alpha != Alpha::ignored) {
    for (int y = seen.y; y < bottom; ++y) {
      const auto row = values.subspan((int64_t{y} - region.y) * region.width + seen.x - region.x, seen.width);
      shares.assign(row.begin(), row.end());
      for (float& share : shares) share *= opacity;
      paint_with_alpha(seen.x, y, shares, levels);
    }
    return;
  }
  for (int c = 0; c < (format_.model == ColorModel::grey ? 1 : 3); ++c) {
    // A chroma sample takes the mean share of the pixels that it serves, which are fewer at an odd edge.
    const Component& part = format_.components[c];
    const int across = part.halved_across, down = part.halved_down, first = seen.x >> across;
    for (int row = seen.y >> down; row << down < bottom; ++row) {
      const int top = row << down, rows = std::min(1 << down, frame_.height() - top);
      const float weight = opacity / (rows << across);
      shares.assign(((right - 1) >> across) - first + 1, 0);
      for (int y = std::max(top, seen.y); y < std::min(top + rows, bottom); ++y) {
        const std::uint8_t* value = &values[(int64_t{y} - region.y) * region.width + seen.x - region.x];
        for (int x = seen.x; x < right; ++x) shares[(x >> across) - first] += weight * *value++;
      }
      if (across != 0 && right == frame_.width() && right % 2 == 1) shares.back() *= 2;
      blend(format_.sample, frame_.row(part.plane, row), part.offset + int64_t{first} * part.step, part.step, shares,
            levels[c]);
    }
  }
}

// Paint makes a pixel more opaque, and has all the share that the pixel's own color lacks.
void Canvas::paint_with_alpha(int x, int y, std::span<float> shares, const Color& samples) const {
  std::byte* row = frame_.row(0, y);
  const int64_t first = int64_t{x} * kAlpha.step;
  const bool has_bytes = format_.sample == SampleType::u8;
  const float opaque = has_bytes ? 255 : 65535;
  blend(format_.sample, row, first + kAlpha.offset, kAlpha.step, shares, opaque);
  for (int64_t index = first + kAlpha.offset; float& share : shares) {
    const float alpha =
        has_bytes ? reinterpret_cast<std::uint8_t*>(row)[index] : reinterpret_cast<std::uint16_t*>(row)[index];
    share = alpha > 0 ? std::min(share * opaque / alpha, 1.0F) : 0;
    index += kAlpha.step;
  }
  for (int c = 0; c < 3; ++c)
    blend(format_.sample, row, first + format_.components[c].offset, kAlpha.step, shares, samples[c]);
}

void Canvas::fill(const Region& region, const Color& color) const {
  Coverage shape(intersection(region, bounds()));
  std::ranges::fill(shape.values, 255);
  paint(shape, color);
}

void Canvas::stroke(Point from, Point to, float radius, const Color& color) const {
  const float run = to.x - from.x, rise = to.y - from.y;
  if (!std::isfinite(run * run + rise * rise)) return;
  // Band by band, so that a slanted line costs as much as it is long, not as its bounding box is large.
  constexpr int kBandRows = 16;
  const Region reach = intersection(reach_of_stroke(from, to, radius), bounds());
  const auto at_height = [&](float y, float if_level) {
    const float along = rise == 0 ? if_level : std::clamp((y - from.y) / rise, 0.0F, 1.0F);
    return Point{from.x + along * run, from.y + along * rise};
  };
  for (int top = reach.y - reach.y % kBandRows; top < reach.y + reach.height; top += kBandRows) {
    const Region near = reach_of_stroke(at_height(top - radius, 0), at_height(top + kBandRows + radius, 1), radius);
    Coverage shape(intersection(near, intersection({reach.x, top, reach.width, kBandRows}, reach)));
    shape.add_stroke(from, to, radius);
    paint(shape, color);
  }
}

}  // namespace tercel
