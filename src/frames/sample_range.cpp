#include "frames/sample_range.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/location.h"

namespace tercel {
namespace {

/// Whether `holds` is true of every row of every color, each given as its first sample, their count and their step.
template <class Sample>
bool all_rows(const Frame& frame, const auto& holds) {
  const FormatTraits& format = traits_of(frame.format());
  for (int y = 0; y < frame.height(); ++y) {
    for (const Component& part : std::span(format.components).first(format.model == ColorModel::grey ? 1 : 3)) {
      const Sample* first = reinterpret_cast<const Sample*>(frame.row(part.plane, y)) + part.offset;
      if (!holds(first, int64_t{frame.width()}, int64_t{part.step})) return false;
    }
  }
  return true;
}

/// Stops as soon as what it has seen is `enough`.
template <class Sample>
SampleRange scan(const Frame& frame, bool (*enough)(SampleRange)) {
  Sample least = std::numeric_limits<Sample>::max();
  Sample most = std::numeric_limits<Sample>::lowest();
  const auto seen = [&] {
    return least <= most ? SampleRange{static_cast<float>(least), static_cast<float>(most)} : SampleRange{};
  };
  all_rows<Sample>(frame, [&](const Sample* samples, int64_t count, int64_t step) {
    Sample low = least, high = most;
    for (int64_t x = 0; x < count; ++x) {
      const Sample sample = samples[x * step];
      if (!std::isfinite(sample)) continue;
      low = std::min(low, sample);
      high = std::max(high, sample);
    }
    least = low, most = high;
    return !enough(seen());
  });
  return seen();
}

/// 14 bits in 16 reach a quarter at most. Temperatures lie higher, but close together.
bool fills_16_bits(SampleRange samples) { return samples.white >= 1 << 14 && samples.white - samples.black >= 1 << 12; }

bool are_multiples(const Frame& frame, int factor) {
  return all_rows<std::uint16_t>(frame, [&](const std::uint16_t* samples, int64_t count, int64_t step) {
    for (int64_t x = 0; x < count; ++x) {
      if (samples[x * step] % factor != 0) return false;
    }
    return true;
  });
}

/// Fewer bits that were shifted or repeated up to 16 have the whole range, though the picture is dark. But multiples
/// of 16 that fit in 12 bits may as well be 8 bits that were shifted up to 12.
bool was_widened(const Frame& frame, SampleRange samples) {
  return are_multiples(frame, 257) || (samples.white >= 1 << 12 && are_multiples(frame, 16));
}

/// Not known if it cannot be told.
std::optional<SampleRange> own_range(const Frame& frame) {
  const std::optional<SampleRange>& stated = frame.description().range;
  if (stated || traits_of(frame.format()).sample == SampleType::f32) return stated;
  if (!is_host(frame.location())) return nominal_range(frame);
  const SampleRange samples = scan<std::uint16_t>(frame, fills_16_bits);
  const bool is_plain = samples.black == samples.white;
  return fills_16_bits(samples) || is_plain || was_widened(frame, samples) ? nominal_range(frame) : SampleRange{};
}

/// A plain picture becomes middle grey.
SampleRange stretched_range(const Frame& frame) {
  require_on_host(frame.location(), "a frame whose samples are stretched");
  const SampleRange samples = samples_in(frame);
  const float margin = samples.is_known() ? 0 : std::max(std::abs(samples.black), 1.0F);
  return {samples.black - margin, samples.white + margin};
}

}  // namespace

SampleRange samples_in(const Frame& frame) {
  const auto never = [](SampleRange) { return false; };
  return traits_of(frame.format()).sample == SampleType::f32 ? scan<float>(frame, never)
                                                             : scan<std::uint16_t>(frame, never);
}

SampleRange nominal_range(const Frame& frame) {
  const std::optional<SampleRange>& stated = frame.description().range;
  if (stated && stated->is_known()) return *stated;
  return {0, traits_of(frame.format()).sample == SampleType::u16 ? 65535.0F : 255.0F};
}

std::optional<SampleRange> range_for(const Preprocess& settings, const Frame& frame) {
  if (!traits_of(frame.format()).has_range()) return std::nullopt;
  if (settings.stretch_samples) return stretched_range(frame);
  if (settings.sample_range.is_known()) return settings.sample_range;
  const std::optional<SampleRange> own = own_range(frame);
  if (!own || own->is_known()) return own;
  require_on_host(frame.location(), "a frame whose range is not known");
  const auto [least, most] = samples_in(frame);
  fail(ErrorCode::invalid_argument,
       "the picture's samples run from {} to {}{}, and nothing says which are black and white: set sample-range to "
       "stretch, or to BLACK,WHITE, such as 0,4095 for 12 bits",
       least, most, traits_of(frame.format()).sample == SampleType::u16 ? ", which is little of their 16 bits" : "");
}

std::optional<SampleRange> visible_range(const Frame& frame) {
  if (!traits_of(frame.format()).has_range()) return std::nullopt;
  const std::optional<SampleRange> own = own_range(frame);
  return !own || own->is_known() ? own : stretched_range(frame);
}

}  // namespace tercel
