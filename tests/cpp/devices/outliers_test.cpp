// An outlier in an input changes only what it would change in direct sums.

#include <cmath>

#include "base/elements.h"
#include "devices/cpu/steps/outlier_step.h"
#include "devices/samples.h"
#include "reference/reference.h"

namespace tercel {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr Window kPadded3{3, 1, 1, 1, 1};

class Outlier : public EveryTarget {
 protected:
  /// Puts one outlier into the first input, and expects every result to be as right as its own size allows.
  static std::string check_with_outlier(Trial& trial, const cpu::Kernels& kernels, const Value& y) {
    const std::span x = trial.inputs()[0].values<float>();
    x[trial.between(0, std::ssize(x) - 1)] = trial.one_of({65535.0F, -1e30F, NAN, INFINITY, -INFINITY});
    const std::string steps = trial.check(kernels, {y});
    const std::vector<double> got = to_vector<double>(trial.results()[0]);
    const std::vector<double> wanted = to_vector<double>(reference::evaluate({&y, 1}, trial.inputs())[0]);
    for (size_t i = 0; i < got.size() && !HasFailure(); ++i) {
      // `check` has held the large ones to the largest.
      if (std::abs(wanted[i]) < 8) {
        EXPECT_NEAR(got[i], wanted[i], 1e-3) << "element " << i << "\n" << steps;
      }
    }
    return steps;
  }

  /// A first layer keeps its weights, and a later one recovers them.
  static Value at_any_depth(Trial& trial, const Value& x) {
    return trial.one_in(3) ? x : trial.conv(x, x.dim(3), {}, {}, x.dim(3));
  }

  bool finds_any(const std::function<float(int)>& number, int count = 50'000) const {
    std::vector<float> numbers(count);
    for (int i = 0; i < count; ++i) numbers[i] = number(i);
    Team team(2);
    return cpu::has_outliers(cpu::Image::dense(numbers.data(), count, 1), {1, count, 1}, kernels(), team);
  }

  float uniform(float low, float high) { return std::uniform_real_distribution(low, high)(random_); }
  float normal() { return std::normal_distribution<float>()(random_); }

  std::mt19937 random_;
};
INSTANTIATE_TEST_SUITE_P(Cpu, Outlier, EveryTarget::all(), EveryTarget::name);

TEST_P(Outlier, StaysInItsWindowsUnderWinograd) {
  std::string seen;
  for_each_seed(40, [&](Trial& trial, const cpu::Kernels& kernels) {
    const int64_t groups = trial.one_of({1, 1, 2});
    const int64_t side = trial.one_of({6, 14, 30});
    const Value x =
        trial.input({trial.between(1, 2), side, side + trial.between(0, 5), groups * trial.between(15, 33)});
    const Value y = trial.conv(at_any_depth(trial, x), groups * trial.channels(), kPadded3, kPadded3, groups);
    seen += check_with_outlier(trial, kernels, trial.one_in(2) ? y : y + trial.input(y.shape()));
  });
  for (const char* name : {"winograd 2x2", "winograd 4x4", "winograd 6x6"}) EXPECT_THAT(seen, HasSubstr(name));
}

TEST_P(Outlier, StaysInLargeWindows) {
  std::string seen;
  for_each_seed(12, [&](Trial& trial, const cpu::Kernels& kernels) {
    const Window window{trial.one_of({5, 7}), trial.between(1, 2), 1, 3, 3};
    const Value x = trial.input({1, 30, 30, window.stride == 2 ? 3 : 16});
    seen += check_with_outlier(trial, kernels, trial.conv(at_any_depth(trial, x), 32, window, window));
  });
  for (const char* name : {"polyphase", "winograd"}) EXPECT_THAT(seen, HasSubstr(name));
}

TEST_P(Outlier, IsNotReadThroughAWeightOfZero) {
  std::string seen;
  for_each_seed(24, [&](Trial& trial, const cpu::Kernels& kernels) {
    const Window window = trial.one_of({kPadded3, Window(), Window{2, 2}});
    const int64_t inputs = window.size == 3 ? 24 : trial.between(40, 300);
    const Value x = trial.input({trial.between(1, 3), 12, 12, inputs});
    const Value weights = relu(trial.weights({trial.between(33, 70), inputs, window.size, window.size}, 0.1F));
    const Value y(Conv{window, window}, {at_any_depth(trial, x), weights, trial.weights({weights.dim(0)})});
    seen += check_with_outlier(trial, window.size == 3 ? kernels : pairing(kernels), y);
  });
  for (const char* name : {"winograd", "paired conv 1x1", "paired conv 2x2"}) EXPECT_THAT(seen, HasSubstr(name));
}

TEST_P(Outlier, StaysInItsGroup) {
  for_each_seed(30, [](Trial& trial, const cpu::Kernels& kernels) {
    const Window window = trial.one_of({kPadded3, Window(), Window{3, 2}});
    const int64_t groups = trial.one_of({2, 4, 6, 16});
    const Value x = trial.input({1, 12, 13, groups * trial.between(2, 9)});
    check_with_outlier(trial, kernels, trial.conv(x, groups * trial.between(1, 4), window, window, groups));
  });
}

TEST_P(Outlier, StaysUnderTheTapsOfATransposedConv) {
  for_each_seed(90, [](Trial& trial, const cpu::Kernels& kernels) {
    const auto window = [&] { return Window{trial.between(1, 5), trial.between(1, 3), 1, trial.between(0, 2), 0}; };
    const ConvTranspose op{window(), window(), trial.one_of({1, 1, 2})};
    const Value x = trial.input({1, 12, 13, op.groups * trial.between(1, 40)});
    const Value weights = trial.weights({x.dim(3), trial.between(1, 20), op.rows.size, op.columns.size}, 0.2F);
    check_with_outlier(trial, kernels,
                       {op, {at_any_depth(trial, x), weights, trial.weights({op.groups * weights.dim(1)})}});
  });
}

TEST_P(Outlier, IsFollowedThroughLayersAndAcrossImagesThatAreMixed) {
  for_each_seed(24, [](Trial& trial, cpu::Kernels kernels) {
    kernels.paired.cost = 1;
    Value x = trial.conv(trial.input({3, 18, 18, 2}), 16, {}, {});
    const int64_t mixing = trial.between(0, 3);
    if (mixing == 1) x = slice(x, 0, 2, 3, -1);
    if (mixing == 2) x = reshape(swap_axes(x, 0, 1), x.shape());
    if (mixing == 3) x = x + reduce(ReduceKind::mean, x, {0});
    EXPECT_THAT(check_with_outlier(trial, kernels, trial.conv(x, 16, kPadded3, kPadded3)), HasSubstr("winograd"));
  });
}

TEST_P(Outlier, IsFoundWhereTheModelMakesItFromAnInput) {
  Trial trial(0);
  const Value x = trial.input({1, 18, 18, 16});
  trial.inputs()[0].values<float>()[2000] = -2;
  EXPECT_THAT(trial.check(kernels(), {trial.conv(1 / (x + 2), 16, kPadded3, kPadded3)}), HasSubstr("winograd"));
}

TEST_P(Outlier, IsNotLookedForInBytesOrWhereItDoesNoHarm) {
  Trial trial(0);
  const Value x = trial.input({1, 18, 18, 16});
  const Value bytes = trial.input(converted(trial.inputs()[0], DType::i8));
  const auto steps = [&](const Value& y) { return trial.check(kernels(), {y}); };
  EXPECT_THAT(steps(trial.conv(x, 16, kPadded3, kPadded3)), HasSubstr("outliers"));
  EXPECT_THAT(steps(trial.conv(x, 16, kPadded3, kPadded3, 16)), Not(HasSubstr("outliers")));
  EXPECT_THAT(steps(trial.conv(cast(bytes, DType::f32) / 127, 16, kPadded3, kPadded3)), Not(HasSubstr("outliers")));
}

TEST_P(Outlier, OrdinaryDataHasNone) {
  const auto level = [&](float high) { return std::round(uniform(0, high)); };
  EXPECT_FALSE(finds_any([](int) { return 0; }));
  EXPECT_FALSE(finds_any([](int i) { return i % 7 == 0; })) << "a mask";
  EXPECT_FALSE(finds_any([&](int) { return level(255); }));
  EXPECT_FALSE(finds_any([&](int) { return level(65535); }));
  EXPECT_FALSE(finds_any([&](int i) { return i < 20 ? 255 : level(2); })) << "a lamp at night";
  EXPECT_FALSE(finds_any([&](int i) { return ((i < 9000 ? level(255) : 116) / 255 - 0.456F) / 0.224F; })) << "padding";
  EXPECT_FALSE(finds_any([&](int) { return uniform(500, 5000); })) << "depths";
  for (const float scale : {1e-20F, 1.0F, 1e20F}) {
    EXPECT_FALSE(finds_any([&](int) { return scale * normal(); })) << scale;
    EXPECT_FALSE(finds_any([&](int) { return scale * std::max(normal(), 0.0F); })) << scale;
    EXPECT_FALSE(finds_any([&](int i) { return i % 500 == 0 ? scale * normal() : 0; })) << scale;
  }
}

TEST_P(Outlier, IsFoundAnywhereAndInAnyNumber) {
  for (const int count : {3, 37, 1000, 70'001}) {
    for (const int place : {0, count / 2, count - 1}) {
      for (const float outlier : {65535.0F, -9999.0F, NAN, -NAN, INFINITY}) {
        EXPECT_TRUE(finds_any([&](int i) { return i == place ? outlier : uniform(0.5, 5); }, count)) << place;
      }
    }
  }
  EXPECT_TRUE(finds_any([&](int i) { return i % 100 > 0 ? 65535 : uniform(0.5, 5); })) << "nearly all are missing";
  EXPECT_TRUE(finds_any([&](int i) { return i == 9 ? 65535 : uniform(500, 5000); })) << "millimetres";
  EXPECT_TRUE(finds_any([&](int i) { return i == 9 ? 1 : uniform(0.5, 5) / 65535; })) << "scaled";
  EXPECT_TRUE(finds_any([&](int i) { return i == 9 ? 65535 : i % 1000 == 0 ? 2 : 0; })) << "sparse";
  EXPECT_TRUE(finds_any([](int i) { return i == 9 ? 65535 : 0; })) << "alone";
}

}  // namespace
}  // namespace tercel
