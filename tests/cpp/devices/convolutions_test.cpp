// Each method of convolution against the reference kernel.

#include <cmath>
#include <set>

#include "base/elements.h"
#include "devices/samples.h"
#include "reference/reference.h"

namespace tercel {
namespace {

using testing::HasSubstr;
using testing::Not;

class Convolution : public EveryTarget {
 protected:
  /// With every layer that can skip zeros doing so, or with none. No other method is used in either case.
  static cpu::Kernels skipping(cpu::Kernels kernels, bool skips) {
    kernels.skipping.cost = kernels.skipping.cost_of_two = skips ? 0.01 : 100;
    kernels.paired.cost = 1;
    return kernels;
  }
};
INSTANTIATE_TEST_SUITE_P(Cpu, Convolution, EveryTarget::all(), EveryTarget::name);

TEST_P(Convolution, PointwiseConv) {
  for_each_seed(80, [](Trial& trial, const cpu::Kernels& kernels) {
    const Window window{.stride = trial.one_of({1, 1, 2})};
    const Value x = any_image(trial, window, window, trial.channels());
    check_tuned(trial, kernels,
                with_any_ending(trial, trial.conv(x, trial.channels() * trial.between(1, 3), window, window)));
  });
}

TEST_P(Convolution, Conv) {
  for_each_seed(120, [](Trial& trial, const cpu::Kernels& kernels) {
    const Window rows = any_window(trial, 4);
    const Window columns = any_window(trial, 5);
    const int64_t groups = trial.one_of({1, 1, 1, 2, 3, 8});
    const Value x = any_image(trial, rows, columns, groups * trial.between(1, groups > 1 ? 5 : 20),
                              trial.one_of({4, 12, 12, 60}) / groups);
    const int64_t outputs = groups > 1 ? groups * trial.one_of({1, 2, 4, 9, 20}) : trial.channels();
    check_tuned(trial, kernels, with_any_ending(trial, trial.conv(x, outputs, rows, columns, groups)));
  });
}

TEST_P(Convolution, PairedConv) {
  for_each_seed(30, [](Trial& trial, const cpu::Kernels& kernels) {
    const Window window = trial.one_in(3) ? Window{trial.between(2, 3), 2, trial.one_of({1, 1, 3}), 1, 0} : Window();
    const int64_t inputs = window.size > 1 ? trial.between(40, 70) : trial.between(40, 900);
    const Value x = trial.input({trial.between(1, 2), trial.between(12, 14), trial.between(12, 14), inputs});
    const Value y = trial.conv(relu(x), trial.between(33, 70), window, window);
    EXPECT_THAT(trial.check(pairing(kernels), {with_any_ending(trial, y)}, 3e-6), HasSubstr("paired conv"));
  });
}

/// Powers of two from 2^-`spread` to 2^`spread`.
Tensor scales(Trial& trial, const Shape& shape, int64_t spread) {
  Tensor tensor(DType::f32, shape);
  for (float& scale : tensor.values<float>())
    scale = std::ldexp(1.0F, static_cast<int>(trial.between(-spread, spread)));
  return tensor;
}

TEST_P(Convolution, PairedConvIsAccurateHoweverPixelsAndOutputsAreScaled) {
  Trial trial(0);
  const Value by_pixel = trial.input(scales(trial, {1, 8, 8, 1}, 80));
  const Value by_output = weight(scales(trial, {64, 1, 1, 1}, 20));
  const Value x = relu(trial.input({1, 8, 8, 200})) * by_pixel;
  const Value y(Conv(), {x, trial.weights({64, 200, 1, 1}) * by_output, full({64}, 0, DType::f32)});
  // The first output keeps the last factor from folding into the weights.
  const Value unscaled = y / by_pixel / reshape(by_output, {64});
  EXPECT_THAT(trial.check(pairing(kernels()), {y, unscaled}, 2e-6), HasSubstr("paired conv"));
}

TEST_P(Convolution, PairedConvIsAccurateWhereWeightsMakeUpForTheInputsScales) {
  Trial trial(0);
  const Tensor by_input = scales(trial, {200}, 20);
  const Value x = relu(trial.input({1, 8, 8, 200})) * trial.input(by_input);
  const Value weights = trial.weights({64, 200, 1, 1}) / reshape(weight(by_input), {200, 1, 1});
  EXPECT_THAT(trial.check(pairing(kernels()), {{Conv(), {x, weights, trial.weights({64})}}}, 2e-6),
              HasSubstr("paired conv"));
}

TEST_P(Convolution, PairedConvKeepsZerosExactAndANanInItsPixel) {
  Trial trial(0);
  Tensor mask = scales(trial, {1, 8, 8, 1}, 0);
  mask.values<float>()[3] = 0;
  mask.values<float>()[5] = NAN;
  const Value x = trial.input({1, 8, 8, 100}) * trial.input(mask);
  const Value y(Conv(), {x, trial.weights({64, 100, 1, 1}), full({64}, 0, DType::f32)});
  EXPECT_THAT(trial.check(pairing(kernels()), {y}), HasSubstr("paired conv"));
  EXPECT_THAT(to_vector<float>(reference::evaluate(slice(reshape(weight(trial.results()[0]), {64, 64}), 0, 3, 1))),
              testing::Each(0));
}

TEST_P(Convolution, IntegerWeightsGiveExactSums) {
  for (const Window& window : {Window(), Window{3, 1, 1, 1, 1}}) {
    Trial trial(0);
    const Value x = unary(UnaryKind::round, trial.input({1, 12, 12, 64}, 100));
    const Value bytes = cast(trial.weights({64, 64, window.size, window.size}, 100), DType::i8);
    const Value y(Conv{window, window}, {x, cast(bytes, DType::f32) - 3, full({64}, 0, DType::f32)});
    trial.check(pairing(kernels()), {y}, 0);
  }
}

TEST_P(Convolution, WinogradConv) {
  std::set<std::string> seen;
  for_each_seed(60, [&](Trial& trial, const cpu::Kernels& kernels) {
    const Window rows{3, 1, 1, trial.between(0, 2), trial.between(0, 2)};
    const Window columns{3, 1, 1, trial.between(0, 2), trial.between(0, 2)};
    const int64_t groups = trial.one_of({1, 1, 1, 2});
    const Value x = any_image(trial, rows, columns, groups * trial.between(15, 40), trial.one_of({8, 20, 36}));
    const Value y = with_any_ending(trial, trial.conv(x, groups * trial.channels(), rows, columns, groups));
    // The largest tile's transforms cancel about six bits.
    const std::string steps = trial.check(kernels, {y}, 5e-5);
    for (const char* name : {"winograd 2x2", "winograd 4x4", "winograd 6x6"}) {
      if (steps.find(name) != std::string::npos) seen.insert(name);
    }
  });
  EXPECT_EQ(seen.size(), 3);
}

TEST_P(Convolution, DepthwiseConv) {
  for_each_seed(120, [](Trial& trial, const cpu::Kernels& kernels) {
    const Window rows = any_window(trial, 5);
    Window columns = any_window(trial, 7);
    if (trial.one_in(2)) columns.size = trial.one_of({3, 5, 7});
    const Value x = any_image(trial, rows, columns, trial.channels() * trial.between(1, 3), 20);
    check_tuned(trial, kernels, with_any_ending(trial, trial.conv(x, x.dim(3), rows, columns, x.dim(3))));
  });
}

TEST_P(Convolution, Depthwise3x3Conv) {
  for_each_seed(60, [](Trial& trial, const cpu::Kernels& kernels) {
    const int64_t stride = trial.between(1, 2);
    const Window rows{3, stride, 1, trial.between(0, 4), trial.between(0, 4)};
    const Window columns{3, stride, 1, trial.one_of({0, 1, 1, 20}), trial.one_of({0, 1, 1, 20})};
    const Value x = any_image(trial, rows, columns, trial.channels() + 1, 40);
    check_tuned(trial, kernels, with_any_ending(trial, trial.conv(x, x.dim(3), rows, columns, x.dim(3))));
  });
}

TEST_P(Convolution, TransposedConv) {
  for_each_seed(80, [](Trial& trial, const cpu::Kernels& kernels) {
    const auto window = [&] {
      return Window{trial.between(1, 5), trial.between(1, 3), 1, trial.between(0, 2), trial.between(-2, 1)};
    };
    const int64_t groups = trial.one_of({1, 1, 2, 5});
    const Value x =
        trial.input({trial.between(1, 2), trial.between(4, 9), trial.between(4, 9), groups * trial.between(1, 6)});
    const ConvTranspose op{window(), window(), groups};
    const int64_t outputs = trial.between(1, 9);
    const Value y(
        op, {x, trial.weights({x.dim(3), outputs, op.rows.size, op.columns.size}), trial.weights({outputs * groups})});
    check_tuned(trial, kernels, with_any_ending(trial, y * trial.weights({y.dim(3)})));
  });
}

TEST_P(Convolution, WinogradOfLargeWindows) {
  std::string seen;
  for_each_seed(16, [&](Trial& trial, const cpu::Kernels& kernels) {
    const int64_t size = trial.one_of({5, 7});
    const Window rows{size, 1, 1, trial.between(0, 3), trial.between(0, 3)};
    const Window columns{size, 1, 1, trial.between(0, 3), trial.between(0, 3)};
    const Value x = any_image(trial, rows, columns, trial.between(15, 24), 24);
    seen +=
        check_tuned(trial, kernels, with_any_ending(trial, trial.conv(x, trial.between(12, 40), rows, columns)), 5e-5);
  });
  EXPECT_THAT(seen, testing::AllOf(HasSubstr("4x4 of 5x5"), HasSubstr("2x2 of 7x7")));
}

TEST_P(Convolution, LargeWindowsWithAStrideOfTwo) {
  std::string seen;
  for_each_seed(20, [&](Trial& trial, const cpu::Kernels& kernels) {
    const int64_t size = trial.between(5, 9);
    const Window rows{size, 2, 1, trial.between(0, 4), trial.between(0, 4)};
    const Window columns{size, 2, 1, trial.between(0, 4), trial.between(0, 4)};
    const Value x = to_channels_last(
        trial.input({trial.between(1, 2), trial.between(2, 5), trial.between(20, 60), trial.one_of({21, 34, 300})}));
    seen +=
        check_tuned(trial, kernels, with_any_ending(trial, trial.conv(x, trial.between(16, 40), rows, columns)), 5e-5);
  });
  EXPECT_THAT(seen, testing::AllOf(HasSubstr("polyphase conv 6x6/2"), HasSubstr("polyphase conv 7x7/2")));
}

TEST_P(Convolution, NarrowResultsOfEvenAndOddDepths) {
  for_each_seed(100, [](Trial& trial, const cpu::Kernels& kernels) {
    const int64_t size = trial.between(1, 3);
    const Window window{size, trial.between(1, 2), trial.one_of({1, 1, 2}), size / 2, 0};
    const Value x = any_image(trial, window, window, trial.between(2, size > 1 ? 9 : 70), trial.one_of({1, 6}));
    check_tuned(trial, kernels, with_any_ending(trial, trial.conv(x, trial.between(3, 41), window, window)));
  });
}

TEST_P(Convolution, SkippingZerosGivesTheSameBits) {
  for_each_seed(24, [](Trial& trial, const cpu::Kernels& kernels) {
    const Window window = trial.one_of({Window(), Window{1, 2}, Window{3, 2, 1, 1, 1}, Window{2, 1, 3}});
    const Shape shape{trial.between(1, 3), trial.between(4, 9), trial.between(4, 9), trial.between(1, 200)};
    const Value x = relu(trial.input(shape) + trial.one_of({-1.0, -0.6, 0.0, 1.0}));
    const Value y = trial.conv(x, trial.between(64, 300), window, window);
    EXPECT_THAT(check_tuned(trial, skipping(kernels, false), y), Not(HasSubstr("sparse")));
    const Tensor dense = trial.results()[0];
    EXPECT_THAT(check_tuned(trial, skipping(kernels, true), y), HasSubstr("sparse conv"));
    EXPECT_TRUE(identical(trial.results()[0], dense));
    check_tuned(trial, skipping(kernels, true), with_any_ending(trial, y));
  });
}

TEST_P(Convolution, ZerosAreNotSkippedForWeightsThatAreNotFinite) {
  for (const float odd : {NAN, INFINITY}) {
    Trial trial(0);
    const Tensor weights = reference::evaluate(trial.weights({256, 40, 1, 1})).clone();
    weights.values<float>()[200 * 40 + 7] = odd;
    const Value y(Conv(), {relu(trial.input({1, 6, 6, 40})), weight(weights), trial.weights({256})});
    EXPECT_THAT(check_tuned(trial, skipping(kernels(), true), y), HasSubstr("sparse conv"));
  }
}

TEST_P(Convolution, BatchesOfSmallImages) {
  for_each_seed(40, [](Trial& trial, const cpu::Kernels& kernels) {
    const int64_t size = trial.one_of({1, 3, 3});
    const Window window{size, trial.one_of({1, 1, 2}), trial.one_of({1, 1, 1, 2}), size - 1,
                        trial.between(0, size - 1)};
    Value x = trial.input({trial.between(2, 19), trial.between(3, 4), trial.between(3, 4), trial.channels()});
    if (trial.one_in(2)) x = relu(x);
    check_tuned(trial, kernels, with_any_ending(trial, trial.conv(x, trial.one_of({7, 48, 140}), window, window)),
                5e-5);
  });
}

TEST_P(Convolution, FewChannelsOfWideImages) {
  std::string seen;
  for_each_seed(60, [&](Trial& trial, const cpu::Kernels& kernels) {
    const Window rows = any_window(trial, 4);
    const Window columns = any_window(trial, 7);
    const int64_t groups = trial.between(1, 3);
    const Value x = any_image(trial, rows, columns, groups * trial.between(1, 3), 70);
    seen += check_tuned(trial, kernels,
                        with_any_ending(trial, trial.conv(x, groups * trial.between(1, 2), rows, columns, groups)));
  });
  if (kernels().lanes > 1) {
    EXPECT_THAT(seen, HasSubstr("planar conv"));
  }
}

TEST_P(Convolution, ComputedWeights) {
  for_each_seed(40, [](Trial& trial, const cpu::Kernels& kernels) {
    const Conv op{any_window(trial, 4), any_window(trial, 4), trial.one_of({1, 1, 3, 20})};
    const Value x = any_image(trial, op.rows, op.columns, op.groups * trial.between(1, 6));
    const int64_t outputs = op.groups * trial.between(1, 9);
    const Value weights = trial.input({outputs, x.dim(3) / op.groups, op.rows.size, op.columns.size}, 0.3F);
    check_tuned(trial, kernels, with_any_ending(trial, {op, {x, weights, trial.input({outputs})}}));
  });
}

TEST_P(Convolution, DilatedDepthwise) {
  for_each_seed(60, [](Trial& trial, const cpu::Kernels& kernels) {
    const auto window = [&] {
      return Window{trial.one_of({3, 3, 2, 5}), 1, trial.between(1, 4), trial.between(0, 9), trial.between(0, 9)};
    };
    const Window rows = window();
    const Window columns = window();
    const Value x = any_image(trial, rows, columns, trial.channels() + 8, 30);
    check_tuned(trial, kernels, with_any_ending(trial, trial.conv(x, x.dim(3), rows, columns, x.dim(3))));
  });
}

TEST_P(Convolution, DilatedTransposed) {
  for_each_seed(40, [](Trial& trial, const cpu::Kernels& kernels) {
    const auto window = [&] {
      return Window{trial.between(2, 3), trial.between(1, 3), trial.between(2, 3), trial.between(0, 2),
                    trial.between(-1, 1)};
    };
    const ConvTranspose op{window(), window(), trial.between(1, 2)};
    const Value x = trial.input({2, trial.between(4, 9), trial.between(4, 9), op.groups * trial.between(1, 6)});
    const Value weights = trial.weights({x.dim(3), trial.between(1, 9), op.rows.size, op.columns.size});
    check_tuned(trial, kernels, {op, {x, weights, trial.weights({weights.dim(1) * op.groups})}});
  });
}

TEST_P(Convolution, BeforeAPixelShuffle) {
  for_each_seed(12, [](Trial& trial, const cpu::Kernels& kernels) {
    const int64_t factor = trial.between(2, 3);
    const int64_t channels = trial.between(1, 9);
    Value y = trial.conv(trial.input({2, 5, 6, 7}), channels * factor * factor, {}, {});
    if (trial.one_in(2)) y = relu(y);
    y = transpose(reshape(y, {2, 5, 6, channels, factor, factor}), {0, 1, 4, 2, 5, 3});
    check_tuned(trial, kernels, reshape(y, {2, 5 * factor, 6 * factor, channels}));
  });
}

TEST_P(Convolution, OfOneTapComesBeforeAnEnlargingThatKeepsTheLevel) {
  for (const float share : {0.75F, 0.5F}) {
    Trial trial(0);
    const Value indices = literal(to_tensor<std::int32_t>({0, 1, 1, 0, 1, 2, 2, 1, 2, 2}, {5, 2}));
    const Value weights = broadcast(literal(to_tensor<float>({0.25F, share})), {5, 2});
    const Value large(Resample{{1, 2}}, {trial.input({2, 3, 3, 20}), indices, weights, indices, weights});
    EXPECT_THAT(check_tuned(trial, kernels(), relu(trial.conv(large, 16, {}, {}))),
                testing::EndsWith(share == 0.75F ? "resample + max\n" : "conv 1x1 + relu\n"));
  }
}

}  // namespace
}  // namespace tercel
