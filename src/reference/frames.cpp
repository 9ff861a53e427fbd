#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/dtype.h"
#include "frames/frame_job.h"
#include "reference/kernels.h"

namespace tercel::reference {
namespace {

template <class T>
T element(const void* row, int index) {
  T value;
  std::memcpy(&value, static_cast<const std::byte*>(row) + index * sizeof(T), sizeof(T));
  return value;
}

Color as_opencv(const Color& yuv) {
  Color rgb;
  for (int c = 0; c < 3; ++c) {
    const auto [y, u, v] = kOpenCvWeights[c];
    const double sum = y * std::max(yuv[0] - 16.0, 0.0) + u * (yuv[1] - 128.0) + v * (yuv[2] - 128.0);
    rgb[c] = static_cast<float>(std::floor(std::ldexp(sum, -kOpenCvFractionBits) + 0.5));
  }
  return rgb;
}

/// Exact for Pillow's weights.
using Sum = std::array<double, 3>;

class FrameReader {
 public:
  explicit FrameReader(const FrameJob& job)
      : job_(job), format_(job.format), to_rgb_(yuv_to_rgb(job.color, format_.sample)) {}

  Sum resized(const Taps& across, const Taps& down) const {
    Sum sum{};
    for (int y = down.first; const double weight : down.weights) {
      const Sum row = along_row(across, y++);
      for (int c = 0; c < 3; ++c) sum[c] += weight * row[c];
    }
    return whole(sum);
  }

 private:
  Sum along_row(const Taps& across, int y) const {
    Sum sum{};
    for (int x = across.first; const double weight : across.weights) {
      const Sum levels = pixel(x++, y);
      for (int c = 0; c < 3; ++c) sum[c] += weight * levels[c];
    }
    return is_pillows(job_.across.filter) ? whole(sum) : sum;
  }

  Sum pixel(int x, int y) const {
    Color samples{sample(0, x, y), sample(1, x, y), sample(2, x, y)};
    const bool is_yuv = format_.model == ColorModel::yuv;
    const bool is_stored = is_yuv ? job_.channels == Channels::luma : format_.model == ColorModel::grey;
    if (is_yuv && !is_stored)
      samples = job_.color.matrix == ColorMatrix::opencv ? as_opencv(samples) : to_rgb_(samples);
    if (job_.channels == Channels::bgr) std::swap(samples[0], samples[2]);
    const Sum levels{color_level(samples[0]), color_level(samples[1]), color_level(samples[2])};
    if (is_stored || count_of(job_.channels) == 3) return levels;
    return {color_level(kGrey[0] * levels[0] + kGrey[1] * levels[1] + kGrey[2] * levels[2])};
  }

  float sample(int component, int x, int y) const {
    const Component& part = format_.components[component];
    const std::uint8_t* row = job_.row(component, y);
    const int index = part.offset + (x >> part.halved_across) * part.step;
    switch (format_.sample) {
      case SampleType::u8: return element<std::uint8_t>(row, index);
      case SampleType::low10: return static_cast<float>(element<std::uint16_t>(row, index) & 1023) / 4;
      case SampleType::high10: return static_cast<float>(element<std::uint16_t>(row, index) >> 6) / 4;
      default: return element<float>(row, index);
    }
  }

  double color_level(double level) const {
    return format_.sample == SampleType::f32 ? level : std::clamp(std::nearbyint(level), 0.0, 255.0);
  }

  /// Resizing rounds halves up, as OpenCV and Pillow do.
  Sum whole(Sum levels) const {
    if (format_.sample == SampleType::f32) return levels;
    for (double& level : levels) level = std::clamp(std::floor(level + 0.5), 0.0, 255.0);
    return levels;
  }

  const FrameJob& job_;
  const FormatTraits& format_;
  ColorMap to_rgb_;
};

float rounded_to(DType dtype, float value) {
  if (dtype == DType::f16) return to_float(to_float16(value));
  return dtype == DType::bf16 ? to_float(to_bfloat16(value)) : value;
}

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
        const bool is_padding = down.weights.empty() || across.weights.empty();
        const Sum levels = is_padding ? Sum() : reader.resized(across, down);
        for (int c = 0; c < op.channels; ++c) {
          *next++ = rounded_to(job.dtype, job.normalized(is_padding ? job.fill[c] : static_cast<float>(levels[c]), c));
        }
      }
    }
  }
}

}  // namespace tercel::reference
