#include "quantize/ranges.h"

#include <array>
#include <cmath>

#include "quantize/around_axis.h"

namespace tercel::quantize {
namespace {

using Record = RunningRanges::Record;

/// Several at a time, since each comparison has to wait for the last.
Range widened(Range range, std::span<const float> run) {
  constexpr size_t kLanes = 16;
  size_t next = 0;
  if (run.size() >= kLanes) {
    std::array<float, kLanes> lows{};
    std::array<float, kLanes> highs{};
    for (; next + kLanes <= run.size(); next += kLanes) {
      for (size_t lane = 0; lane < kLanes; ++lane) {
        lows[lane] = std::min(lows[lane], run[next + lane]);
        highs[lane] = std::max(highs[lane], run[next + lane]);
      }
    }
    range = {std::min(range.low, std::ranges::min(lows)), std::max(range.high, std::ranges::max(highs))};
  }
  for (const float number : run.subspan(next)) range = {std::min(range.low, number), std::max(range.high, number)};
  return range;
}

/// A reach goes a `share` of the way to the widest, and then grows by a `factor`.
struct Headroom {
  float on(float reach, float widest, float limit) const {
    return std::min(factor * std::max(reach, widest / 4096) * std::pow(widest / std::max(reach, widest / 4096), share),
                    limit);
  }

  float factor = 1;
  float share = 0;
};

/// `whole` is the record of all channels together.
std::vector<float> with_headroom(std::span<const Record> records, const Record& whole, int64_t samples,
                                 int64_t pixels) {
  if (whole.first == 0) return std::vector<float>(records.size());
  // Nothing passes a bound such as that of a clamp or a picture.
  const float limit = whole.second > 0.999F * whole.first ? whole.first : INFINITY;
  // Rounding adds noise to every number. Clipping spoils one and those around it, and does not average out.
  const double rounded = static_cast<double>(samples * pixels) / (12 * 255 * 255);
  const double clipped = 2 * std::cbrt(pixels);
  Headroom best;
  double least = INFINITY;
  for (const float factor : {1.0F, 1.1F, 1.25F, 1.5F, 2.0F}) {
    for (const float share : {0.0F, 0.05F, 0.1F, 0.2F, 0.35F, 0.6F, 1.0F}) {
      double error = 0;
      for (const Record& record : records) {
        const double reach = Headroom{factor, share}.on(record.second, whole.first, limit);
        const double excess = std::max(record.first - reach, 0.0);
        error += rounded * reach * reach + clipped * excess * excess;
      }
      if (error < least) least = error, best = {factor, share};
    }
  }
  std::vector<float> reaches;
  reaches.reserve(records.size());
  for (const Record& record : records) reaches.push_back(best.on(record.first, whole.first, limit));
  return reaches;
}

}  // namespace

void RunningRanges::Octave::add(const Octave& other) {
  const auto merge = [](Record& record, const Record& more) { record.add(more.first), record.add(more.second); };
  samples += other.samples;
  below.resize(other.below.size());
  above.resize(other.above.size());
  for (size_t channel = 0; channel < below.size(); ++channel) {
    merge(below[channel], other.below[channel]);
    merge(above[channel], other.above[channel]);
  }
  merge(whole_below, other.whole_below);
  merge(whole_above, other.whole_above);
}

void RunningRanges::add(const Tensor& tensor, int axis) {
  const AroundAxis layout(tensor.shape(), axis);
  pixels_ = layout.outer * layout.inner;
  std::vector<Range> ranges(layout.channels);
  layout.for_each_run(tensor.values<float>(),
                      [&](int64_t channel, std::span<float> run) { ranges[channel] = widened(ranges[channel], run); });
  Octave sample{.samples = 1};
  for (const Range& range : ranges) {
    sample.whole_below.first = std::max(sample.whole_below.first, sample.below.emplace_back(-range.low).first);
    sample.whole_above.first = std::max(sample.whole_above.first, sample.above.emplace_back(range.high).first);
  }
  const float largest = std::max(sample.whole_below.first, sample.whole_above.first);
  if (largest == 0) return;  // Zeros say nothing of what is usual.
  ++samples_;
  if (std::isfinite(largest)) octaves_[std::ilogb(largest)].add(sample);
}

std::vector<Range> RunningRanges::ranges() const {
  constexpr int kUsualOctaves = 2;
  const int64_t most_outliers = 1 + samples_ / 32;
  Octave all;
  int usual = 0;
  for (const auto& [exponent, octave] : octaves_) {
    if (all.samples == 0 || all.samples < samples_ - most_outliers) usual = exponent;
    if (exponent <= usual + kUsualOctaves) all.add(octave);
  }
  if (2 * all.samples < samples_) return {};
  const std::vector<float> below = with_headroom(all.below, all.whole_below, all.samples, pixels_);
  const std::vector<float> above = with_headroom(all.above, all.whole_above, all.samples, pixels_);
  std::vector<Range> ranges(below.size());
  for (size_t channel = 0; channel < below.size(); ++channel) ranges[channel] = {-below[channel], above[channel]};
  return ranges;
}

}  // namespace tercel::quantize
