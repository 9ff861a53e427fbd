// Each tuned kernel against its reference kernel, but for those of convolutions.

#include <cmath>

#include "base/elements.h"
#include "devices/samples.h"
#include "reference/reference.h"

namespace tercel {
namespace {

using testing::HasSubstr;

class Kernel : public EveryTarget {};
INSTANTIATE_TEST_SUITE_P(Cpu, Kernel, EveryTarget::all(), EveryTarget::name);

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
  for_each_seed(100, [](Trial& trial, const cpu::Kernels& kernels) {
    using enum ActivationKind;
    Recur op{up_to(CellKind::lstm_coupled, trial)};
    if (trial.one_in(2)) {
      op.gate = trial.one_of<Activation>({{sigmoid}, {hard_sigmoid, 0.2, 0.5}});
      op.candidate = trial.one_of<Activation>({{tanh, 1.5, 0.5}, {leaky_relu, 0.1}, {affine, 0.3, 0.1}, {softplus}});
      op.output = trial.one_of<Activation>({{tanh}, {affine, 0.5, 0}});
      op.clip = 1.5;
    }
    const int64_t hidden = trial.channels();
    const int64_t batch = trial.between(1, 9);
    const Value extra = trial.weights({op.extras() * hidden}, trial.one_of({0.0F, 1.0F}));
    const Value y(
        op, {trial.input({trial.between(1, 12), batch, op.gates() * hidden}, 2),
             trial.weights({hidden, op.gates() * hidden}, 0.3F), trial.input({batch, op.states() * hidden}), extra});
    check_tuned(trial, kernels, with_any_ending(trial, y));
  });
}

TEST_P(Kernel, Attention) {
  for_each_seed(60, [](Trial& trial, const cpu::Kernels& kernels) {
    const int64_t queries = trial.between(12, 80);
    const int64_t keys = trial.one_of({2, 13, 97, 200});
    const int64_t depth = trial.between(2, 40);
    const int64_t heads = trial.between(1, 3);
    const auto by_head = [&](int64_t rows, int64_t columns) {
      return swap_axes(trial.input({2, rows, heads, columns}, 2), 1, 2);
    };
    Value scores = matmul(by_head(queries, depth) * 0.5, swap_axes(by_head(keys, depth), 2, 3)) / 3;
    if (trial.one_in(2)) {
      scores = scores + trial.input(trial.one_of<Shape>({{keys}, {heads, queries, keys}, {2, 1, queries, keys}}), 30);
      // All but the last key of a row may be hidden, and so a whole block of them.
      const std::span mask = trial.inputs().back().values<float>();
      std::fill_n(mask.begin(), keys - trial.between(0, 1), -INFINITY);
    }
    const Value y = matmul(softmax(scores, 3), by_head(keys, trial.between(2, 40)));
    EXPECT_THAT(check_tuned(trial, kernels, trial.one_in(2) ? y : swap_axes(y, 1, 2) + 1), HasSubstr("attention"));
  });
}

TEST_P(Kernel, TopKKeepsTheOrderOfTiesAndOfNaN) {
  for_each_seed(120, [](Trial& trial, const cpu::Kernels& kernels) {
    const Value given = trial.input({trial.between(1, 3), trial.one_of({1, 5, 70}), trial.one_of({2, 21, 300})}, 20);
    const std::span numbers = trial.inputs()[0].values<float>();
    for (float& number : numbers)
      number = trial.one_in(60) ? trial.one_of({NAN, INFINITY, -INFINITY, -0.0F}) : std::round(number);
    const int axis = static_cast<int>(trial.between(0, 2));
    const TopK op{axis, trial.one_in(2) ? 1 : trial.between(1, given.dim(axis)), trial.one_in(2)};
    check_tuned(trial, kernels, {op, {given}}, 0);
  });
}

TEST_P(Kernel, Blend) {
  for_each_seed(60, [](Trial& trial, const cpu::Kernels& kernels) {
    const Value rows = trial.input({21, trial.one_of({1, 3, 70}) + trial.one_of({0, 0, 1, 16})});
    const Shape taps{trial.between(1, 5), trial.between(1, 90)};
    const Value places = cast(unary(UnaryKind::floor, trial.input(taps, 10) + 10), DType::i64);
    // A tap with no weight does not bring this in.
    trial.inputs()[0].values<float>()[0] = NAN;
    check_tuned(trial, kernels, with_any_ending(trial, {Blend(), {rows, places, relu(trial.input(taps))}}));
  });
}

TEST_P(Kernel, GatherAtConstantPlaces) {
  for_each_seed(40, [](Trial& trial, const cpu::Kernels& kernels) {
    Value x = trial.input({2, trial.between(3, 9), trial.between(3, 70), trial.one_of({1, 1, 5})});
    for (const int64_t axis : {1, 2}) {
      std::vector<int64_t> mirrored;
      for (int64_t place = -2; place < x.dim(axis); ++place) mirrored.push_back(std::abs(place));
      mirrored.push_back(-2);
      x = gather(x, integers(mirrored), axis);
    }
    check_tuned(trial, kernels, x, 0);
  });
}

TEST_P(Kernel, NormsAndMeansOfLargeImages) {
  Trial trial(0);
  const Value x = trial.input({2, 128, 130, 17}) + 10;
  EXPECT_THAT(trial.check(kernels(), {normalize(x, {1, 2}, 1e-5), reduce(ReduceKind::mean, x, {1, 2})}),
              HasSubstr("mean"));
}

TEST_P(Kernel, CastsToBytesTruncateAndSaturate) {
  Trial trial(0);
  check_tuned(trial, kernels(), cast(trial.input(awkward_numbers()), DType::u8), 0);
  const Value rounded = unary(UnaryKind::round, trial.input({1, 9, 9, 3}, 900)) / 2;
  check_tuned(trial, kernels(), to_channels_first(cast(rounded, DType::u8)), 0);
}

TEST_P(Kernel, SelectionByAnyMask) {
  for_each_seed(60, [](Trial& trial, const cpu::Kernels& kernels) {
    const Value x = any_image(trial, {}, {}, trial.channels());
    Shape shape = x.shape();
    for (int64_t& size : shape) size = trial.one_in(3) ? 1 : size;
    const Tensor flags = reference::evaluate(less(trial.weights(shape), scalar(0, DType::f32)));
    const Value mask = trial.one_in(2) ? weight(flags) : trial.input(flags);
    const Value y = trial.one_in(2) ? x : trial.conv(x, x.dim(3), {}, {});
    check_tuned(trial, kernels, select(mask, y, trial.one_in(2) ? scalar(-9, DType::f32) : select(mask, x, y * 2)));
  });
}

TEST_P(Kernel, SinesAreAccurateAtAnySize) {
  for (const UnaryKind kind : {UnaryKind::sin, UnaryKind::cos}) {
    Trial trial(0);
    for (const Value& x : {trial.input(awkward_numbers()), trial.input({50'000}, 42'000)})
      check_tuned(trial, kernels(), unary(kind, x), 3e-7);
  }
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
