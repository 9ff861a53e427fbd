#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/frame_job.h"
#include "reference/kernels.h"

namespace tercel::reference {
namespace {

template <class T>
T element(const std::byte* row, int index) {
  T value;
  std::memcpy(&value, row + index * sizeof(T), sizeof(T));
  return value;
}

class FrameReader {
 public:
  explicit FrameReader(const FrameJob& job)
      : job_(job), format_(traits_of(job.format)), to_rgb_(yuv_to_rgb(job.color, format_.sample)) {}

  Color resized(const Taps& across, const Taps& down) const {
    Color sum{};
    for (int y = down.first; const float weight : down.weights) {
      const Color row = along_row(across, y++);
      for (int c = 0; c < 3; ++c) sum[c] += weight * row[c];
    }
    return whole(sum);
  }

 private:
  Color along_row(const Taps& across, int y) const {
    Color sum{};
    for (int x = across.first; const float weight : across.weights) {
      const Color levels = pixel(x++, y);
      for (int c = 0; c < 3; ++c) sum[c] += weight * levels[c];
    }
    return is_pillows(job_.across.filter) ? whole(sum) : sum;
  }

  Color pixel(int x, int y) const {
    Color levels{sample(0, x, y), sample(1, x, y), sample(2, x, y)};
    if (format_.model == ColorModel::yuv) {
      if (job_.channels == Channels::luma) return whole(levels);
      levels = whole(to_rgb_(levels));
    }
    if (job_.channels == Channels::bgr) std::swap(levels[0], levels[2]);
    if (job_.channel_count() == 3 || format_.model == ColorModel::grey) return levels;
    return whole({0.299F * levels[0] + 0.587F * levels[1] + 0.114F * levels[2]});
  }

  float sample(int component, int x, int y) const {
    const Component& part = format_.components[component];
    const Plane& plane = job_.planes[part.plane];
    const std::byte* row = static_cast<const std::byte*>(plane.data) + (y >> part.halved_down) * plane.pitch;
    const int index = part.offset + (x >> part.halved_across) * part.step;
    switch (format_.sample) {
      case SampleType::u8: return element<std::uint8_t>(row, index);
      case SampleType::low10: return static_cast<float>(element<std::uint16_t>(row, index) & 1023) / 4;
      case SampleType::high10: return static_cast<float>(element<std::uint16_t>(row, index) >> 6) / 4;
      default: return element<float>(row, index);
    }
  }

  Color whole(Color levels) const {
    if (format_.sample == SampleType::f32) return levels;
    for (float& level : levels) level = std::clamp(std::floor(level + 0.5F), 0.0F, 255.0F);
    return levels;
  }

  const FrameJob& job_;
  const FormatTraits& format_;
  ColorMap to_rgb_;
};

/// Padding has no weights.
std::vector<Taps> taps_along(const AxisFit& axis, int64_t size) {
  std::vector<Taps> all(size);
  TapFinder finder(axis);
  for (int64_t place = std::max<int64_t>(axis.offset, 0); place < std::min(axis.offset + axis.resized, size); ++place) {
    finder.find(place, all[place]);
  }
  return all;
}

}  // namespace

void compute(const ReadFrames& op, Tensors in, const Tensor& out) {
  float* next = out.values<float>().data();
  for (int image = 0; image < out.shape()[0]; ++image) {
    const auto job = element<FrameJob>(in[0].data(), image);
    const FrameReader reader(job);
    const std::vector<Taps> columns = taps_along(job.across, op.width);
    for (const Taps& down : taps_along(job.down, op.height)) {
      for (const Taps& across : columns) {
        const Color levels = down.weights.empty() || across.weights.empty() ? job.fill : reader.resized(across, down);
        for (int c = 0; c < op.channels; ++c) *next++ = job.normalized(levels[c], c);
      }
    }
  }
}

}  // namespace tercel::reference
