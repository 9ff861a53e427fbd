#include "quantize/rounding.h"

#include <cmath>
#include <numeric>

#include "devices/cpu/bounded_weights.h"

namespace tercel::quantize {
namespace {

using cpu::kWeightBound;

bool has_partial_sums(const Product& product) { return product.inputs() % cpu::kBoundedRun == 0; }

/// Where it is not known which weights an engine pairs, any two have to be within the bound. None pairs those of a
/// depthwise convolution.
float largest_code(const Product& product) {
  return has_partial_sums(product) || product.is_depthwise() ? 127 : kWeightBound / 2;
}

/// L of a block's moments as L D transpose(L), whose diagonal is 1. Errors e then cost the sum over j of
/// D[j] (e[j] + the sum over later i of L[i][j] e[i])^2.
std::vector<float> feedback_of(std::span<const float> moments, int64_t stride, std::span<const float> factors,
                               double damping) {
  const int64_t size = std::ssize(factors);
  // No input counts for less than this share of the mean, since a rare one may not have been seen.
  constexpr double kLeast = 0.01;
  std::vector<double> lower(size * size);
  double mean_square = 0;
  for (int64_t i = 0; i < size; ++i) {
    for (int64_t j = 0; j <= i; ++j) lower[i * size + j] = moments[i * stride + j] / (double{factors[i]} * factors[j]);
    mean_square += lower[i * size + i] / static_cast<double>(size);
  }
  std::vector<float> feedback(size * size);
  if (!std::isnormal(mean_square)) return feedback;

  // Cholesky's factor, whose columns are then divided by their first entries.
  for (int64_t i = 0; i < size; ++i) {
    double* row = &lower[i * size];
    row[i] += damping * row[i] + kLeast * mean_square;
    for (int64_t j = 0; j < i; ++j) {
      const double* earlier = &lower[j * size];
      row[j] = (row[j] - std::transform_reduce(row, row + j, earlier, 0.0)) / earlier[j];
      feedback[i * size + j] = static_cast<float>(row[j] / earlier[j]);
    }
    row[i] = std::sqrt(std::max(row[i] - std::transform_reduce(row, row + i, row, 0.0), kLeast * mean_square));
  }
  return feedback;
}

/// Rounds one output's weights, and keeps count of what the bounds still allow.
class RowRounder {
 public:
  explicit RowRounder(const Product& product)
      : taps_(product.taps()),
        largest_(largest_code(product)),
        has_sums_(has_partial_sums(product)),
        allowed_(has_sums_ ? product.depth() / 4 : 1, {-kWeightBound, kWeightBound}) {}

  /// `weights` are in steps, and start at `first` in the row.
  void round(std::span<const float> weights, int64_t first, std::span<const float> feedback, std::int8_t* codes) {
    const int64_t size = std::ssize(weights);
    targets_.assign(weights.begin(), weights.end());
    for (int64_t i = size - 1; i >= 0; --i) {
      const float code = take(first + i, targets_[i]);
      codes[first + i] = static_cast<std::int8_t>(code);
      const float error = weights[i] - code;
      const float* shares = &feedback[i * size];
      for (int64_t j = 0; j < i; ++j) targets_[j] += error * shares[j];
    }
  }

 private:
  float take(int64_t place, float target) {
    const float code = std::clamp(std::rint(target), -largest_, largest_);
    if (!has_sums_) return code;
    auto& [low, high] = allowed_[cpu::partial_sum_of(place / taps_) * taps_ + place % taps_];
    const float taken = std::clamp(code, low, high);
    (taken < 0 ? low : high) -= taken;
    return taken;
  }

  int64_t taps_;
  float largest_;
  bool has_sums_;
  std::vector<std::pair<float, float>> allowed_;
  std::vector<float> targets_;
};

}  // namespace

std::vector<float> scaled_row(const Product& product, int64_t output, std::span<const float> factors) {
  std::vector<float> row(product.row(output).begin(), product.row(output).end());
  auto weight = row.begin();
  for (const float factor : factors.subspan(product.group_of(output) * product.inputs(), product.inputs())) {
    for (int64_t tap = 0; tap < product.taps(); ++tap) *weight++ *= factor;
  }
  return row;
}

float least_scale(const Product& product, std::span<const float> row) {
  const auto [low, high] = std::ranges::minmax(row);
  float scale = std::max(-low, high) / largest_code(product);
  std::vector<float> of_tap(product.inputs());
  for (int64_t tap = 0; tap < product.taps() && has_partial_sums(product); ++tap) {
    for (size_t input = 0; input < of_tap.size(); ++input) of_tap[input] = row[input * product.taps() + tap];
    scale = std::max(scale, cpu::largest_partial_sum<float, float>(of_tap) / kWeightBound);
  }
  return scale;
}

RoundedWeights round_weights(const Product& product, std::span<const float> factors, float unit,
                             const RunningMoments& moments, Team& team) {
  const int64_t size = moments.block_size();
  const auto places_of = [&](int64_t block) {
    const int64_t first = std::min(block * size, product.depth());
    return std::pair(first, std::min(size, product.depth() - first));
  };
  // Few windows show correlations that are not there.
  const double damping = 0.01 + 0.5 * static_cast<double>(size) / static_cast<double>(moments.windows() + 1);
  std::vector<std::vector<float>> feedbacks(product.groups * moments.blocks());
  team.for_each(std::ssize(feedbacks), [&](int64_t index, int /*member*/) {
    const int64_t group = index / moments.blocks();
    const auto [first, count] = places_of(index % moments.blocks());
    std::vector<float> by_place(count);
    for (int64_t i = 0; i < count; ++i) by_place[i] = factors[group * product.inputs() + (first + i) / product.taps()];
    feedbacks[index] = feedback_of(moments.block(group, index % moments.blocks()), size, by_place, damping);
  });

  RoundedWeights rounded{{DType::i8, product.weights.shape()}, std::vector<float>(product.outputs())};
  team.for_each(product.outputs(), [&](int64_t output, int /*member*/) {
    std::vector<float> row = scaled_row(product, output, factors);
    // Other engines turn the bias into i32, in steps of both scales.
    const float scale =
        std::max({least_scale(product, row), std::abs(product.bias[output]) / unit * 0x1p-28F, 0x1p-60F});
    rounded.scales[output] = scale;
    for (float& weight : row) weight /= scale;
    RowRounder rounder(product);
    for (int64_t block = 0; block < moments.blocks(); ++block) {
      const auto [first, count] = places_of(block);
      rounder.round(std::span(row).subspan(first, count), first,
                    feedbacks[product.group_of(output) * moments.blocks() + block],
                    &rounded.codes.values<std::int8_t>()[output * product.depth()]);
    }
  });
  return rounded;
}

}  // namespace tercel::quantize
