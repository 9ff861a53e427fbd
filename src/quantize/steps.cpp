#include "quantize/steps.h"

#include <cmath>
#include <numeric>

#include "quantize/rounding.h"

namespace tercel::quantize {
namespace {

constexpr float kCodes = 255;

/// The least sizes that hold the ranges, around the zero point that leaves the least noise.
Steps around_one_zero(std::span<const Range> ranges, std::span<const double> importance) {
  // Without room on one side, it is as if that had half a code.
  const auto size_for = [](const Range& range, float zero) {
    return std::max(range.high / std::max(kCodes - zero, 0.5F), -range.low / std::max(zero, 0.5F));
  };
  std::array<double, 256> noise{};
  for (size_t zero = 0; zero < noise.size(); ++zero) {
    for (size_t channel = 0; channel < ranges.size(); ++channel) {
      const double size = size_for(ranges[channel], static_cast<float>(zero));
      noise[zero] += importance[channel] * size * size;
    }
  }
  const auto zero = static_cast<std::uint8_t>(std::ranges::min_element(noise) - noise.begin());
  Steps steps{.zero = zero};
  for (const Range& range : ranges) steps.sizes.push_back(size_for(range, zero));
  steps.unit = std::ranges::max(steps.sizes);
  return steps;
}

/// Predicts the noise in a group's products, as a share of each output's mean square.
class NoiseModel {
 public:
  NoiseModel(const CodeGroup& group, std::span<const RunningMoments* const> moments)
      : group_(group), moments_(moments), importance_(group.channels), sensitivity_(group.products.size()) {
    for (size_t index = 0; index < group.products.size(); ++index) {
      const Product& product = *group.products[index];
      const std::vector<int>& channels = group.member(product.input()).channels;
      const std::vector<double> squares = mean_squares(index);
      for (int64_t output = 0; output < product.outputs(); ++output) {
        const std::span<const float> row = product.row(output);
        const int64_t first = product.group_of(output) * product.depth();
        double signal = 0;
        for (size_t place = 0; place < row.size(); ++place) signal += squares[first + place] * row[place] * row[place];
        // An output that is little but its bias has little to lose.
        signal += 1e-2 * product.bias[output] * product.bias[output];
        const double share = signal > 0 ? 1 / (signal * static_cast<double>(product.outputs())) : 0;
        sensitivity_[index].push_back(share);
        for (int64_t input = 0; input < product.inputs(); ++input) {
          const std::span taps = row.subspan(input * product.taps(), product.taps());
          const int channel = channels[product.group_of(output) * product.inputs() + input];
          if (channel != CodeGroup::kPadding)
            importance_[channel] += share * std::inner_product(taps.begin(), taps.end(), taps.begin(), 0.0);
        }
      }
    }
    // Other nodes may read a channel that the products ignore, and there may be no products.
    const double least = 1e-3 * std::reduce(importance_.begin(), importance_.end()) / group.channels + 1e-30;
    for (double& each : importance_) each += least;
  }

  /// How much a unit of noise in each channel adds.
  std::span<const double> importance() const { return importance_; }

  double noise_with(const Steps& steps) const {
    // Rounding with feedback leaves about this share of the weights' noise.
    constexpr double kLeft = 0.4;
    double noise = 0;
    for (size_t channel = 0; channel < importance_.size(); ++channel)
      noise += importance_[channel] * steps.sizes[channel] * steps.sizes[channel];
    for (size_t index = 0; index < group_.products.size(); ++index) {
      const Product& product = *group_.products[index];
      const std::vector<float> factors = steps.factors_for(group_.member(product.input()));
      const std::vector<double> squares = mean_squares(index);
      std::vector<double> lengths(product.groups);
      for (int64_t place = 0; place < std::ssize(squares); ++place)
        lengths[place / product.depth()] += squares[place] / std::pow(factors[place / product.taps()], 2);
      // Some of the outputs tell enough.
      const int64_t stride = product.groups > 1 ? 1 : ceil_div(product.outputs(), 128);
      for (int64_t output = 0; output < product.outputs(); output += stride) {
        const double scale = least_scale(product, scaled_row(product, output, factors));
        noise += kLeft * static_cast<double>(stride) * sensitivity_[index][output] * scale * scale *
                 lengths[product.group_of(output)];
      }
    }
    return noise;
  }

 private:
  /// For each place in the windows of each group of a product.
  std::vector<double> mean_squares(size_t index) const {
    const Product& product = *group_.products[index];
    std::vector<double> squares;
    for (int64_t group = 0; group < product.groups; ++group) {
      for (int64_t place = 0; place < product.depth(); ++place)
        squares.push_back(moments_[index]->mean_square(group, place));
    }
    return squares;
  }

  const CodeGroup& group_;
  std::span<const RunningMoments* const> moments_;
  std::vector<double> importance_;
  std::vector<std::vector<double>> sensitivity_;  ///< Of each product's outputs.
};

/// Channels that count for less get larger steps than they need, and so larger weights, by this power of how much less.
Steps relaxed(Steps steps, std::span<const double> importance, double power) {
  std::vector<double> effect(importance.size());
  for (size_t channel = 0; channel < effect.size(); ++channel)
    effect[channel] = steps.sizes[channel] * std::sqrt(importance[channel]);
  const double largest = std::ranges::max(effect);
  for (size_t channel = 0; channel < effect.size(); ++channel) {
    float& size = steps.sizes[channel];
    size = static_cast<float>(std::min<double>(size * std::pow(largest / effect[channel], power), steps.unit));
  }
  return steps;
}

}  // namespace

std::vector<float> Steps::factors_for(const CodeGroup::Member& member) const {
  std::vector<float> factors;
  factors.reserve(member.channels.size());
  for (const int channel : member.channels)
    factors.push_back(channel == CodeGroup::kPadding ? 1 : sizes[channel] / unit);
  return factors;
}

Steps choose_steps(const CodeGroup& group, std::span<const Range> ranges,
                   std::span<const RunningMoments* const> moments) {
  // One scale for the whole tensor suits other engines best, so it is kept unless it is clearly worse.
  constexpr double kWorthChanging = 1.25;
  const NoiseModel model(group, moments);
  Steps best = around_one_zero(std::vector(ranges.size(), widest_of(ranges)), model.importance());
  double least = model.noise_with(best) / kWorthChanging;
  const Steps tight = around_one_zero(ranges, model.importance());
  for (const double power : {0.0, 0.2, 0.4, 0.6, 0.8}) {
    Steps steps = relaxed(tight, model.importance(), power);
    if (const double noise = model.noise_with(steps); noise < least) least = noise, best = std::move(steps);
  }
  return best;
}

}  // namespace tercel::quantize
