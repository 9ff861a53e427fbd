#include "devices/cpu/frames/picker.h"

#include <algorithm>
#include <cstring>

#include "base/shape.h"

namespace tercel::cpu {

void Picker::plan(std::span<const int> pixels, const Component& part, int sample_bytes) {
  const auto place_of = [&](int pixel) { return (pixel >> part.halved_across) * part.step * sample_bytes; };
  end_ = place_of(std::ranges::max(pixels)) + sample_bytes;
  shuffles_.clear();
  for (size_t first = 0; first < pixels.size();) {
    const size_t most = std::min<size_t>(Shuffle::kBytes / sample_bytes, pixels.size() - first);
    std::array<int, Shuffle::kBytes> places;
    int low = place_of(pixels[first]);
    int high = low;
    size_t count = 0;
    for (; count < most; ++count) {
      const int place = places[count] = place_of(pixels[first + count]);
      if (std::max(high, place) + sample_bytes - std::min(low, place) > Shuffle::kBytes) break;
      low = std::min(low, place);
      high = std::max(high, place);
    }
    Shuffle& shuffle = shuffles_.emplace_back();
    shuffle.from = std::max(std::min(low, end_ - Shuffle::kBytes), 0);
    shuffle.to = static_cast<int>(first) * sample_bytes;
    for (int byte = 0; byte < sample_bytes; ++byte) {
      for (size_t i = 0; i < count; ++i) shuffle.order[i * sample_bytes + byte] = places[i] - shuffle.from + byte;
    }
    first += count;
  }
  shuffles_.resize(round_up(std::ssize(shuffles_), Shuffle::kBatch), Shuffle(shuffles_.back()));
}

void Picker::pick(const PixelKernels& kernels, const Picking& job) const {
  if (end_ >= Shuffle::kBytes) return kernels.pick(shuffles_, job);
  std::array<std::array<std::uint8_t, Shuffle::kBytes>, 3> padded{};
  Picking on_copies = job;
  for (int row = 0; row < job.count; ++row) {
    std::memcpy(padded[row].data(), job.rows[row], end_);
    on_copies.rows[row] = padded[row].data();
  }
  kernels.pick(shuffles_, on_copies);
}

void PixelPicker::plan(std::span<const int> pixels, const FrameJob& job) {
  const FormatTraits& format = job.format;
  components_ = job.reads_one_component() ? 1 : job.has_alpha ? 4 : 3;
  const int planned = format.model == ColorModel::yuv ? std::min(components_, 2) : 1;
  for (int c = 0; c < planned; ++c) pickers_[c].plan(pixels, format.components[c], format.sample_bytes());
}

// Floats lie without slack, so their components go one after another.
void PixelPicker::pick(const PixelKernels& kernels, const FrameJob& job, int y, int later, std::uint8_t* to,
                       int64_t stride) const {
  const FormatTraits& format = job.format;
  for (int first = 0; first < components_;) {
    const bool is_chroma = format.model == ColorModel::yuv && first > 0;
    const bool is_alone = format.sample == SampleType::f32 || (format.model == ColorModel::yuv && first == 0);
    Picking picking{
        .count = is_alone ? 1 : std::min(components_ - first, 3), .to = to + first * stride, .stride = stride};
    for (int i = 0; i < picking.count; ++i, ++first) {
      const Component& part = first < 3 ? format.components[first] : kAlpha;
      const int offset = part.offset * format.sample_bytes();
      picking.rows[i] = job.row(part, y) + offset;
      picking.later_rows[i] = job.row(part, later) + offset;
    }
    pickers_[is_chroma ? 1 : 0].pick(kernels, picking);
  }
}

}  // namespace tercel::cpu
