#include "devices/cpu/layers/planes.h"

namespace tercel::cpu {

Planes::Planes(const Value& value, const Window& rows, const Window& columns, int64_t channels, int64_t most_columns,
               const Kernels& kernels)
    : kernels_(kernels),
      rows_{rows, value.operand(0).dim(1)},
      columns_{columns, value.operand(0).dim(2)},
      channels_(channels) {
  // Planes stay in the first-level cache if they can, unless their margins would then be most of the copying.
  constexpr int64_t kNearFloats = 4096;
  const int64_t least_rows = std::min(1 + 3 * rows_.margin(), value.dim(1));
  const int64_t room = kernels.cache_floats / 4 / (phases() * channels * (least_rows + rows_.margin()));
  const int64_t widest = std::min(most_columns, std::max<int64_t>(room, 4 * (kernels.lanes + columns_.margin())));
  block_.columns =
      std::min(round_up(ceil_div(value.dim(2), ceil_div(value.dim(2), widest)), kernels.lanes), value.dim(2));
  pitch_ = block_.columns + columns_.margin();
  // Long rows are summed one at a time, and fewer of their loads then straddle cache lines.
  if (block_.columns >= 4 * kernels.lanes) pitch_ = round_up(pitch_, kernels.lanes);
  block_.rows = std::clamp(kNearFloats / (phases() * channels * pitch_) - rows_.margin(), least_rows, value.dim(1));
  plane_floats_ = staggered((block_.rows + rows_.margin()) * pitch_);
}

Range Planes::Axis::units(Range results, int64_t phase) const {
  const Range read = reach_of(window, results).within({0, length});
  const auto below = [&](int64_t place) { return (place - phase + window.stride - 1) / window.stride; };
  return {below(read.begin), below(read.end)};
}

std::vector<std::int32_t> Planes::offsets(int64_t channels) const {
  std::vector<std::int32_t> all;
  for (int64_t channel = 0; channel < channels; ++channel) {
    for (int64_t y = 0; y < rows_.window.size; ++y) {
      for (int64_t x = 0; x < columns_.window.size; ++x) {
        const auto [row, row_phase] = std::div(rows_.place_of(y), rows_.window.stride);
        const auto [column, column_phase] = std::div(columns_.place_of(x), columns_.window.stride);
        const int64_t plane = (row_phase * columns_.window.stride + column_phase) * channels_ + channel;
        all.push_back(static_cast<std::int32_t>(plane * plane_floats_ + row * pitch_ + column));
      }
    }
  }
  return all;
}

void Planes::fill(const Box& block, const Image& input, float padding, float* planes) const {
  if (rows_.is_padded(block.rows) || columns_.is_padded(block.columns))
    kernels_.copy({&padding, 0, 0, 0, 0}, Image::dense(planes, 1, floats()), {1, 1, floats()});
  const Image first = Image{planes, 0, pitch_, 1, plane_floats_}.from(-block.rows.begin - rows_.first_unit(),
                                                                      -block.columns.begin - columns_.first_unit(), 0);
  for (int64_t phase = 0; phase < rows_.window.stride; ++phase) {
    Image from = input.from(phase, 0, block.channels.begin);
    from.row_stride *= rows_.window.stride;
    fill_columns(from, first.from(0, 0, phase * columns_.window.stride * channels_), rows_.units(block.rows, phase),
                 block.columns, block.channels.size());
  }
}

void Planes::fill_columns(const Image& from, const Image& to, Range rows, Range results, int64_t channels) const {
  const int64_t stride = columns_.window.stride;
  const auto copy = [&](Image source, const Image& target, Range units, int64_t count) {
    if (rows.empty() || units.empty()) return;
    source.pixel_stride *= stride;
    const Box box{rows, units, {0, count}};
    kernels_.copy(source.from(box), target.from(box), box.extent());
  };

  // Where a unit's phases are adjacent, one pass over the row separates them all.
  Range whole = columns_.units(results, 0).within(columns_.units(results, stride - 1));
  if (stride > 1 && from.pixel_stride == 1) {
    for (int64_t channel = 0; channel < channels; ++channel) {
      Image source = from.from(0, 0, channel);
      Image target = to.from(0, 0, channel);
      source.channel_stride = 1;
      target.channel_stride *= channels_;
      copy(source, target, whole, stride);
    }
  } else if (from.channel_stride == 1 && from.pixel_stride == channels && channels == channels_) {
    copy(from, to, whole, stride * channels);
  } else {
    whole = {};
  }
  for (int64_t phase = 0; phase < stride; ++phase) {
    const Range all = columns_.units(results, phase);
    for (const Range units : {all.within({0, whole.begin}), all.within({whole.end, all.end})})
      copy(from.from(0, phase, 0), to.from(0, 0, phase * channels_), units, channels);
  }
}

}  // namespace tercel::cpu
