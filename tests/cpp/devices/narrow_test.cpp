// Products of floats by way of 16-bit integers.

#include <cmath>

#include "base/elements.h"
#include "devices/trial.h"
#include "reference/reference.h"

namespace tercel {
namespace {

using testing::HasSubstr;

// Of an output's largest magnitude. Winograd's transforms magnify the rounding.
constexpr double kDirectError = 5e-4;
constexpr double kWinogradError = 5e-3;

class Narrow : public EveryTarget {
 protected:
  /// As if the integers cost nothing, so that they run on every processor.
  static cpu::Kernels narrowing(cpu::Kernels kernels) {
    kernels.narrow.are_allowed = true;
    kernels.integers.halves.cost = 0.01;
    kernels.paired.cost = 1;
    return kernels;
  }

  /// `x` again, but from a product, since the first one is never narrow Winograd.
  static Value after_product(const Value& x) {
    const int64_t channels = x.dim(3);
    return {Conv{.groups = channels}, {x, full({channels, 1, 1, 1}, 1, DType::f32), full({channels}, 0, DType::f32)}};
  }

  static Tensor noise(Trial& trial, const Shape& shape) { return reference::evaluate(trial.weights(shape)).clone(); }
};
INSTANTIATE_TEST_SUITE_P(Cpu, Narrow, EveryTarget::all(), EveryTarget::name);

TEST_P(Narrow, ConvolutionsAreNearlyThoseOfF32) {
  std::string all;
  for_each_seed(60, [&](Trial& trial, const cpu::Kernels& kernels) {
    const int64_t size = trial.one_of({1, 1, 2, 3, 3, 5});
    const Window window{size, trial.one_of({1, 1, 2}), trial.one_of({1, 1, 1, 2}), trial.between(0, size / 2),
                        size / 2};
    const Value x = after_product(
        trial.input({trial.one_of({1, 2}), trial.between(9, 20), trial.between(9, 24), 24 + trial.channels()}));
    Value y = trial.conv(x, 40 + trial.channels(), window, window);
    if (trial.one_in(2)) y = y + trial.input(y.shape());
    if (trial.one_in(2)) y = trial.one_in(2) ? clamp(y, 0, 2) : y * sigmoid(y);
    const bool may_be_winograd = size == 3 && window.stride == 1 && window.dilation == 1;
    cpu::Kernels narrow = narrowing(kernels);
    // Winograd's method pays only where products cost something.
    if (may_be_winograd) narrow.integers.halves.cost = 0.4;
    all += trial.check(narrow, {y}, may_be_winograd ? kWinogradError : kDirectError);
  });
  EXPECT_THAT(all, testing::AllOf(HasSubstr("i16 conv 1x1"), HasSubstr("i16 conv 5x5"), HasSubstr("i16 winograd")));
}

TEST_P(Narrow, EachPixelKeepsItsAccuracyWhateverItsSize) {
  constexpr int64_t kChannels = 72;
  const std::vector<float> sizes{0, 1e-30F, 1e-20F, 1e-6F, 1, 1e6F, 1e20F, 1e35F};
  Trial trial(0);
  Tensor pixels = noise(trial, {1, std::ssize(sizes), 9, kChannels});
  // Equal numbers and a lone one are the two ways to reach the bound on a sum.
  Tensor weights = noise(trial, {64, kChannels, 1, 1});
  for (int64_t channel = 0; channel < kChannels; ++channel) {
    for (const Tensor* matrix : {&pixels, &weights}) {
      matrix->values<float>()[channel + (matrix == &pixels ? 4 * 9 * kChannels : 0)] = 1;
      matrix->values<float>()[channel + (matrix == &pixels ? 4 * 9 + 1 : 1) * kChannels] = channel == 5 ? -1 : 0;
    }
  }
  const Value by_row = reshape(weight(to_tensor(sizes)), {std::ssize(sizes), 1, 1});
  const Value x = after_product(trial.input(pixels)) * by_row;
  const Value y(Conv(), {x, weight(weights), full({64}, 0, DType::f32)});
  EXPECT_THAT(trial.check(narrowing(kernels()), {y / maximum(by_row, scalar(1e-30, DType::f32))}, kDirectError),
              HasSubstr("i16 conv"));
}

TEST_P(Narrow, ChannelsCountByWhatTheyAdd) {
  for (const Window window : {Window(), Window{3, 1, 1, 1, 1}}) {
    Trial trial(1);
    const Value input_sizes = exp(trial.weights({64}, 9));
    const Value output_sizes = exp(trial.weights({64}, 9));
    const Value weights = trial.weights({64, 64, window.size, window.size}) / reshape(input_sizes, {64, 1, 1}) *
                          reshape(output_sizes, {64, 1, 1, 1});
    const Value x = after_product(trial.input({1, 16, 16, 64})) * input_sizes;
    const Value y(Conv{window, window}, {x, weights, full({64}, 0, DType::f32)});
    EXPECT_THAT(trial.check(narrowing(kernels()), {y / output_sizes}, window.size == 1 ? kDirectError : kWinogradError),
                HasSubstr("i16"));
  }
}

TEST_P(Narrow, AnOutlierReachesOnlyItsOwnWindows) {
  for (const Window window : {Window(), Window{3, 1, 1, 1, 1}, Window{3, 2, 1, 1, 1}}) {
    for (const float outlier : {NAN, INFINITY, -INFINITY, 1e9F}) {
      Trial trial(2);
      Tensor pixels = noise(trial, {1, 16, 16, 49});
      pixels.values<float>()[(5 * 16 + 7) * 49 + 3] = outlier;
      const Value y = trial.conv(after_product(trial.input(pixels)), 64, window, window);
      // Apart from the huge results, errors in the others show.
      const Value far = slice(y, 1, y.dim(1) / 2, y.dim(1) / 2);
      EXPECT_THAT(trial.check(narrowing(kernels()), {y, far}, kWinogradError), HasSubstr("i16"));
    }
  }
}

}  // namespace
}  // namespace tercel
