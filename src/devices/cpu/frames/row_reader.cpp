#include "devices/cpu/frames/row_reader.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace tercel::cpu {

namespace {

/// Room for what a pick writes too many, which keeps planes aligned too.
constexpr int64_t kSlack = 64;

}  // namespace

void TapTable::assign(const AxisFit& axis, Range places) {
  firsts_.clear();
  weights_.clear();
  starts_.assign(1, 0);
  widest_ = 0;
  reach_ = {axis.start + axis.length, axis.start};
  TapFinder finder(axis);
  for (int64_t place = places.begin; place < places.end; ++place) {
    finder.find(place, found_);
    const auto count = static_cast<int>(found_.weights.size());
    firsts_.push_back(found_.first);
    for (const double weight : found_.weights) weights_.push_back(weight);
    starts_.push_back(weights_.size());
    widest_ = std::max(widest_, count);
    reach_ = {std::min<int64_t>(reach_.begin, found_.first), std::max<int64_t>(reach_.end, found_.first + count)};
  }
}

void TapTable::round_weights(double scale) {
  for (double& weight : weights_) weight = std::nearbyint(weight * scale) / scale;
}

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

void RowReader::plan(const FrameJob& job, Range columns) {
  const Key key{job.format, job.color, job.channels, job.across, columns};
  if (key_ == key) return;
  key_.reset();
  const bool has_floats = job.format.sample == SampleType::f32;
  table_.assign(job.across, columns);
  // Then floats weigh two bytes as exactly as integers do, and a result does not depend on which way it came.
  if (job.across.filter == Resampling::linear && !has_floats) table_.round_weights(1 << 15);
  count_ = round_up(columns.size(), kPixelGrain);
  group_taps_ = has_floats ? 1 : table_.widest() <= 2 ? table_.widest() : 4;
  groups_ = ceil_div(table_.widest(), group_taps_);
  plan_colors(job);
  plan_picks(job.format);
  converts_taps_ = to_bytes_ && planes_ == 3 && job.format.sample == SampleType::u8 && !picks_twice_ && !is_opencvs_ &&
                   (group_taps_ == 1 || job.across.filter == Resampling::linear);
  has_floats || converts_taps_ ? plan_float_weights() : plan_weights();
  key_ = key;
}

void RowReader::plan_colors(const FrameJob& job) {
  const bool is_yuv = job.format.model == ColorModel::yuv;
  const bool is_stored = is_yuv ? job.channels == Channels::luma : job.format.model == ColorModel::grey;
  components_ = is_stored ? 1 : 3;
  planes_ = std::min(components_, count_of(job.channels));
  is_opencvs_ = is_yuv && !is_stored && job.color.matrix == ColorMatrix::opencv;
  to_bytes_.reset();
  to_grey_.reset();
  if (is_yuv && !is_stored) {
    to_bytes_ = yuv_to_rgb(job.color, job.format.sample);
  } else if (job.format.sample_bytes() == 2) {
    to_bytes_ = ColorMap{{Color{1, 0, 0}}};
  }
  if (planes_ < components_) to_grey_ = ColorMap{{kGrey}};
}

// A tap or a pixel past the last repeats it.
void RowReader::list_taps() {
  pixels_.resize(groups_ * count_ * group_taps_);
  for (int64_t x = 0; x < count_; ++x) {
    const int64_t place = std::min(x, table_.size() - 1);
    const int first = table_.first(place);
    const int last = first + static_cast<int>(table_.weights(place).size()) - 1;
    for (int group = 0; group < groups_; ++group) {
      int* taps = &pixels_[(group * count_ + x) * group_taps_];
      for (int tap = 0; tap < group_taps_; ++tap) taps[tap] = std::min(first + group * group_taps_ + tap, last);
    }
  }
}

void RowReader::plan_picks(const FormatTraits& format) {
  list_taps();
  const int64_t taps = std::ssize(pixels_);
  const Range reach = table_.reach();
  const bool is_ready = !to_bytes_ && !to_grey_ && format.components[0].step == 1;
  picks_twice_ = format.sample != SampleType::f32 && !is_ready && 2 * taps > 3 * round_up(reach.size(), kPixelGrain);
  if (picks_twice_) {
    for (int& pixel : pixels_) pixel -= static_cast<int>(reach.begin);
    from_stretch_.plan(pixels_, {}, 1);
    pixels_.resize(round_up(reach.size(), kPixelGrain));
    for (int64_t x = 0; x < std::ssize(pixels_); ++x)
      pixels_[x] = static_cast<int>(std::min(reach.begin + x, reach.end - 1));
  }
  picked_ = std::ssize(pixels_);
  const int planned = format.model == ColorModel::yuv ? std::min(components_, 2) : 1;
  for (int c = 0; c < planned; ++c) from_frame_[c].plan(pixels_, format.components[c], format.sample_bytes());

  // Three planes each of samples, of their bytes and of taps picked from those. Conversion reads three, even to use
  // one.
  stride_ = picked_ + (format.sample == SampleType::f32 ? 0 : kSlack);
  const size_t bytes = 3 * (stride_ * format.sample_bytes() + stride_ + taps + kSlack);
  if (bytes <= scratch_.size()) return;
  scratch_ = Buffer::allocate(bytes);
  std::memset(scratch_.data(), 0, bytes);
}

double RowReader::weight_of(int64_t x, int64_t tap) const {
  return x < table_.size() && tap < std::ssize(table_.weights(x)) ? table_.weights(x)[tap] : 0;
}

void RowReader::plan_weights() {
  const int pairs = group_taps_ / 2;
  weights_.resize(groups_ * pairs * 4 * count_);
  for (int64_t pair = 0; pair < groups_ * pairs; ++pair) {
    std::int16_t* high = &weights_[pair * 4 * count_];
    std::int16_t* low = high + 2 * count_;
    const int64_t first = pair / pairs * group_taps_ + pair % pairs;
    for (int64_t i = 0; i < 2 * count_; ++i) {
      const int weight = fixed_point(weight_of(i / 2, first + i % 2 * pairs));
      high[i] = static_cast<std::int16_t>(weight >> 8);
      low[i] = static_cast<std::int16_t>(weight & 255);
    }
  }
}

// For grey, the three components follow one another as if they were further taps.
void RowReader::plan_float_weights() {
  float_weights_.clear();
  for (int c = 0; c < (to_grey_ ? 3 : 1); ++c) {
    for (int64_t i = 0; i < groups_ * group_taps_ * count_; ++i) {
      float_weights_.push_back(static_cast<float>(weight_of(i % count_, i / count_) * (to_grey_ ? kGrey[c] : 1)));
    }
  }
}

// Floats lie without slack, so their components go one after another.
void RowReader::pick_samples(const PixelKernels& kernels, const FrameJob& job, int y, int later) {
  const FormatTraits& format = job.format;
  const int64_t stride = stride_ * format.sample_bytes();
  for (int first = 0; first < components_;) {
    const bool is_chroma = format.model == ColorModel::yuv && first > 0;
    const bool is_alone = format.sample == SampleType::f32 || (format.model == ColorModel::yuv && first == 0);
    Picking picking{.count = is_alone ? 1 : components_ - first,
                    .to = reinterpret_cast<std::uint8_t*>(scratch_.data()) + first * stride,
                    .stride = stride};
    for (int i = 0; i < picking.count; ++i, ++first) {
      const int offset = format.components[first].offset * format.sample_bytes();
      picking.rows[i] = job.row(first, y) + offset;
      picking.later_rows[i] = job.row(first, later) + offset;
    }
    from_frame_[is_chroma ? 1 : 0].pick(kernels, picking);
  }
}

void RowReader::read(const PixelKernels& kernels, const FrameJob& job, int y, int later, float* to) {
  pick_samples(kernels, job, y, later);
  const FormatTraits& format = job.format;
  const int64_t stride = stride_ * format.sample_bytes();
  auto* samples = reinterpret_cast<std::uint8_t*>(scratch_.data());
  if (converts_taps_) {
    const float* shares = group_taps_ == 2 ? &float_weights_[count_] : nullptr;
    return kernels.convert_taps({&*to_bytes_, format.sample, samples, nullptr, stride_, 3, count_}, shares, to);
  }
  if (format.sample == SampleType::f32) {
    for (int c = 0; c < planes_; ++c) {
      kernels.weigh_floats(reinterpret_cast<const float*>(samples + c * stride), float_weights_,
                           {to + c * count_, static_cast<size_t>(count_)});
    }
    return;
  }

  std::uint8_t* bytes = format.sample == SampleType::u8 ? samples : samples + 3 * stride;
  const auto convert = is_opencvs_ ? kernels.convert_as_opencv : kernels.convert;
  if (to_bytes_) convert({&*to_bytes_, format.sample, samples, bytes, stride_, components_, picked_});
  if (to_grey_) kernels.convert({&*to_grey_, SampleType::u8, bytes, bytes, stride_, 1, picked_});
  Picking taps{.count = planes_, .to = bytes, .stride = stride_};
  if (picks_twice_) {
    taps.rows = taps.later_rows = {bytes, bytes + stride_, bytes + 2 * stride_};
    taps.to = bytes + 3 * stride_;
    taps.stride = groups_ * group_taps_ * count_ + kSlack;
    from_stretch_.pick(kernels, taps);
  }
  const Weighing weighing{weights_.data(), groups_, group_taps_, count_, is_pillows(job.across.filter)};
  for (int c = 0; c < planes_; ++c) kernels.weigh(weighing, taps.to + c * taps.stride, to + c * count_);
}

}  // namespace tercel::cpu
