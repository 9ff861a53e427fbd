// Each tuned kernel against its reference kernel.

#include <cmath>
#include <set>

#include "base/elements.h"
#include "devices/samples.h"
#include "reference/reference.h"

namespace tercel {
namespace {

using testing::HasSubstr;
using testing::Not;

class Kernel : public EveryTarget {
 protected:
  static void check_tuned(Trial& trial, const cpu::Kernels& kernels, const Value& y, double tolerance = 2e-5) {
    EXPECT_THAT(trial.check(kernels, {y}, tolerance), Not(HasSubstr("*")));
  }
};
INSTANTIATE_TEST_SUITE_P(Cpu, Kernel, EveryTarget::all(), EveryTarget::name);

TEST_P(Kernel, PointwiseConv) {
  for_each_seed(80, [](Trial& trial, const cpu::Kernels& kernels) {
    const Window window{.stride = trial.one_of({1, 1, 2})};
    const Value x = any_image(trial, window, window, trial.channels());
    check_tuned(trial, kernels,
                with_any_ending(trial, trial.conv(x, trial.channels() * trial.between(1, 3), window, window)));
  });
}

TEST_P(Kernel, Conv) {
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

TEST_P(Kernel, PairedConv) {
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

TEST_P(Kernel, PairedConvIsAccurateHoweverPixelsAndOutputsAreScaled) {
  Trial trial(0);
  const Value by_pixel = trial.input(scales(trial, {1, 8, 8, 1}, 80));
  const Value by_output = weight(scales(trial, {64, 1, 1, 1}, 20));
  const Value x = relu(trial.input({1, 8, 8, 200})) * by_pixel;
  const Value y(Conv(), {x, trial.weights({64, 200, 1, 1}) * by_output, full({64}, 0, DType::f32)});
  // The first output keeps the last factor from folding into the weights.
  const Value unscaled = y / by_pixel / reshape(by_output, {64});
  EXPECT_THAT(trial.check(pairing(kernels()), {y, unscaled}, 2e-6), HasSubstr("paired conv"));
}

TEST_P(Kernel, PairedConvIsAccurateWhereWeightsMakeUpForTheInputsScales) {
  Trial trial(0);
  const Tensor by_input = scales(trial, {200}, 20);
  const Value x = relu(trial.input({1, 8, 8, 200})) * trial.input(by_input);
  const Value weights = trial.weights({64, 200, 1, 1}) / reshape(weight(by_input), {200, 1, 1});
  EXPECT_THAT(trial.check(pairing(kernels()), {{Conv(), {x, weights, trial.weights({64})}}}, 2e-6),
              HasSubstr("paired conv"));
}

TEST_P(Kernel, PairedConvKeepsZerosExactAndANanInItsPixel) {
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

TEST_P(Kernel, IntegerWeightsGiveExactSums) {
  for (const Window& window : {Window(), Window{3, 1, 1, 1, 1}}) {
    Trial trial(0);
    const Value x = unary(UnaryKind::round, trial.input({1, 12, 12, 64}, 100));
    const Value bytes = cast(trial.weights({64, 64, window.size, window.size}, 100), DType::i8);
    const Value y(Conv{window, window}, {x, cast(bytes, DType::f32) - 3, full({64}, 0, DType::f32)});
    trial.check(pairing(kernels()), {y}, 0);
  }
}

TEST_P(Kernel, WinogradConv) {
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

TEST_P(Kernel, DepthwiseConv) {
  for_each_seed(120, [](Trial& trial, const cpu::Kernels& kernels) {
    const Window rows = any_window(trial, 5);
    Window columns = any_window(trial, 7);
    if (trial.one_in(2)) columns.size = trial.one_of({3, 5, 7});
    const Value x = any_image(trial, rows, columns, trial.channels() * trial.between(1, 3), 20);
    check_tuned(trial, kernels, with_any_ending(trial, trial.conv(x, x.dim(3), rows, columns, x.dim(3))));
  });
}

TEST_P(Kernel, Depthwise3x3Conv) {
  for_each_seed(60, [](Trial& trial, const cpu::Kernels& kernels) {
    const int64_t stride = trial.between(1, 2);
    const Window rows{3, stride, 1, trial.between(0, 4), trial.between(0, 4)};
    const Window columns{3, stride, 1, trial.one_of({0, 1, 1, 20}), trial.one_of({0, 1, 1, 20})};
    const Value x = any_image(trial, rows, columns, trial.channels() + 1, 40);
    check_tuned(trial, kernels, with_any_ending(trial, trial.conv(x, x.dim(3), rows, columns, x.dim(3))));
  });
}

TEST_P(Kernel, TransposedConv) {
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

TEST_P(Kernel, Pool) {
  for_each_seed(80, [](Trial& trial, const cpu::Kernels& kernels) {
    const Pool op{trial.one_of({ReduceKind::sum, ReduceKind::max}), any_window(trial, 4), any_window(trial, 4)};
    const Value y(op, {any_image(trial, op.rows, op.columns, trial.channels() * trial.between(1, 2))});
    check_tuned(trial, kernels, trial.one_in(2) ? y : with_any_ending(trial, relu(y)));
  });
}

TEST_P(Kernel, MaxPoolKeepsNaNFromAnyTap) {
  for (size_t tap = 0; tap < 4; ++tap) {
    std::vector<float> numbers{9, 3, 1, 2};
    numbers[tap] = NAN;
    Trial trial(0);
    trial.check(kernels(), {Value(Pool{ReduceKind::max, {2}, {2}}, {trial.input(to_tensor(numbers, {1, 2, 2, 1}))})});
    EXPECT_TRUE(std::isnan(trial.results()[0].values<float>()[0])) << tap;
  }
}

TEST_P(Kernel, MatMul) {
  for_each_seed(100, [](Trial& trial, const cpu::Kernels& kernels) {
    const Shape batch = subrange({2, 1, 3}, static_cast<int>(trial.between(0, 3)), 3);
    const auto matrix = [&](int64_t rows, int64_t columns) {
      const Shape own = trial.one_in(4) ? Shape{} : batch;
      if (trial.one_in(4)) return trial.weights(joined(own, {rows, columns}));
      return trial.one_in(2) ? trial.input(joined(own, {rows, columns}))
                             : swap_axes(trial.input(joined(own, {columns, rows})), -1, -2);
    };
    const int64_t depth = trial.channels();
    const Value a = matrix(trial.between(1, 60), depth);
    const Value y = matmul(a, matrix(depth, trial.channels() * trial.between(1, 2)));
    if (!y.is_constant()) check_tuned(trial, kernels, with_any_ending(trial, y));
  });
}

TEST_P(Kernel, ReductionsAndNormalisations) {
  for_each_seed(200, [](Trial& trial, const cpu::Kernels& kernels) {
    using enum ReduceKind;
    const Value x = any_image(trial, {}, {}, trial.channels()) * 3;
    Dims axes{trial.between(0, 3)};
    while (trial.one_in(2)) axes.push_back(trial.between(0, 3));
    const int64_t choice = trial.between(0, 3);
    const Value y = choice == 0   ? softmax(x, axes[0])
                    : choice == 1 ? normalize(x, axes, 1e-2)
                                  : reduce(trial.one_of({sum, mean, min, max}), x, axes);
    check_tuned(trial, kernels, with_any_ending(trial, y));
  });
}

TEST_P(Kernel, LongMeansKeepTheirPrecision) {
  Trial trial(0);
  const Value x = trial.input({1 << 20, 2}, 1e-3F) + 0.7;
  trial.check(kernels(), {reduce(ReduceKind::mean, x, {0}), reduce(ReduceKind::mean, x, {0, 1})});
}

TEST_P(Kernel, Resample) {
  for_each_seed(80, [](Trial& trial, const cpu::Kernels& kernels) {
    std::vector<Value> operands{any_image(trial, {}, {}, trial.one_in(3) ? 1 : trial.channels())};
    const Dims axes =
        trial.one_in(2) ? Dims{1, 2} : subrange(trial.permutation(4), 0, static_cast<int>(trial.between(1, 3)));
    for (const int64_t axis : axes) {
      const Shape shape{trial.between(1, 20), trial.one_of({1, 2, 4})};
      std::vector<std::int32_t> indices(shape.elements());
      for (std::int32_t& index : indices)
        index = static_cast<std::int32_t>(trial.between(0, operands[0].dim(axis) - 1));
      operands.push_back(literal(to_tensor(indices, shape)));
      operands.push_back(trial.weights(shape));
    }
    check_tuned(trial, kernels, with_any_ending(trial, {Resample{axes}, operands}));
  });
}

TEST_P(Kernel, Recurrence) {
  for_each_seed(30, [](Trial& trial, const cpu::Kernels& kernels) {
    const Recur op{trial.one_of({CellKind::lstm, CellKind::gru_late_reset})};
    const int64_t hidden = trial.channels();
    const int64_t batch = trial.between(1, 9);
    const Value extra = op.cell == CellKind::lstm ? full({3 * hidden}, 0, DType::f32) : trial.weights({hidden});
    const Value y(
        op, {trial.input({trial.between(1, 12), batch, op.gates() * hidden}, 2),
             trial.weights({hidden, op.gates() * hidden}, 0.3F), trial.input({batch, op.states() * hidden}), extra});
    check_tuned(trial, kernels, with_any_ending(trial, y));
  });
}

TEST_P(Kernel, Copies) {
  for_each_seed(300, [](Trial& trial, const cpu::Kernels& kernels) {
    Shape shape;
    for (int64_t rank = trial.between(1, 5); rank > 0; --rank)
      shape.push_back(trial.one_of({1, 2, 3, 4, shape.elements() < 200 ? 19 : 2, shape.elements() < 50 ? 40 : 5}));
    Value x = trial.input(shape);
    if (const int64_t axis = trial.between(0, x.rank() - 1); trial.one_in(2)) {
      const int64_t step = trial.one_of({-1, 2, 2, 3});
      x = slice(x, axis, step < 0 ? x.dim(axis) - 1 : (x.dim(axis) - 1) % step, ceil_div(x.dim(axis), std::abs(step)),
                step);
    }
    if (trial.one_in(5)) x = broadcast(reshape(x, joined(x.shape(), {1})), joined(x.shape(), {trial.between(2, 20)}));
    check_tuned(trial, kernels, transpose(x, trial.permutation(x.rank())), 0);
  });
}

TEST_P(Kernel, UnaryFunctionsAreAccurateEverywhere) {
  using enum UnaryKind;
  const Tensor numbers = awkward_numbers();
  for (const UnaryKind kind : {abs, neg, floor, ceil, round, sqrt, exp, log, erf, tanh, sigmoid, softplus, silu, gelu,
                               gelu_tanh, hard_swish}) {
    Tensor result(DType::f32, numbers.shape());
    kernels().find_map(Unary{kind}, DType::f32)({{cpu::Mapping::Source{numbers.values<float>().data()}},
                                                 result.values<float>().data(),
                                                 0,
                                                 1,
                                                 numbers.elements()});
    const std::vector<double> wanted = to_vector<double>(reference::evaluate(unary(kind, literal(numbers))));
    for (size_t i = 0; i < wanted.size(); ++i) {
      const float x = numbers.values<float>()[i];
      // An activation's tail is only close to zero, and at minus infinity it is 0 times that.
      const bool is_activation = kind >= sigmoid;
      if (kind >= silu && x == -INFINITY) continue;
      const double allowed = std::isfinite(wanted[i]) ? 1e-6 * std::abs(wanted[i]) + (is_activation ? 2e-7 : 2e-38) : 0;
      ASSERT_THAT(double{result.values<float>()[i]}, testing::NanSensitiveDoubleNear(wanted[i], allowed))
          << to_string(kind) << " of " << x;
    }
  }
}

TEST_P(Kernel, BinaryFunctionsBroadcastEitherWay) {
  for_each_seed(200, [](Trial& trial, const cpu::Kernels& kernels) {
    using enum BinaryKind;
    const Shape shape{trial.between(1, 3), trial.between(1, 3), trial.between(1, 4), trial.between(1, 50),
                      trial.channels()};
    const auto operand = [&](bool may_be_constant) {
      Shape own = subrange(shape, static_cast<int>(trial.one_of({0, 0, 2, 4, 5})), 5);
      for (int64_t& size : own) size = trial.one_in(4) ? 1 : size;
      return may_be_constant && trial.one_in(3) ? trial.weights(own) : trial.input(own);
    };
    Value y = operand(false);
    for (int64_t steps = trial.one_of({1, 2, 3, 20}); steps > 0; --steps) {
      const BinaryKind kind = trial.one_of({add, sub, mul, div, min, max, prelu});
      const Value other = operand(true);
      y = kind == div ? y / (other + 2) : trial.one_in(2) ? binary(kind, y, other) : binary(kind, other, y);
      if (trial.one_in(6))
        y = select(
            Value(Compare{trial.one_of({CompareKind::equal, CompareKind::less, CompareKind::less_equal})}, {y, other}),
            y * 0.5, other);
      if (trial.one_in(4)) y = clamp(y, -2, 2);
    }
    check_tuned(trial, kernels, y);
  });
}

TEST_P(Kernel, NaNSurvivesBoundsAndExtremes) {
  Trial trial(0);
  std::vector<float> numbers(72, 1);
  numbers[5] = NAN;
  const Value x = trial.input(to_tensor(numbers, {1, 2, 18, 2}));
  const Value other = trial.input(x.shape());
  trial.check(kernels(),
              {relu(x), clamp(x, 0, 6), minimum(x, other), maximum(other, x), softmax(x, 2), softmax(x, 3),
               reduce(ReduceKind::max, x, {2}), reduce(ReduceKind::min, x, {2, 3}), relu(trial.conv(x, 20, {}, {}))});
}

}  // namespace
}  // namespace tercel
