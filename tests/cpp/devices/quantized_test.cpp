// Quantised graphs on the CPU. Scales are powers of two, so that every result is exact and ties are common.

#include "base/elements.h"
#include "devices/trial.h"
#include "lowering/compose/quantization.h"
#include "reference/reference.h"

namespace tercel {
namespace {

using compose::centered;
using compose::dequantize;
using compose::quantize;
using testing::HasSubstr;
using testing::Not;

using Quantized = EveryTarget;
INSTANTIATE_TEST_SUITE_P(Cpu, Quantized, EveryTarget::all(), EveryTarget::name);

/// Random codes, or mostly the two extremes.
Tensor random_codes(Trial& trial, DType dtype, const Shape& shape) {
  Tensor codes(dtype, shape);
  const bool is_extreme = trial.one_in(3);
  const int lowest = dtype == DType::i8 ? 128 : 0;
  for (std::byte& code : std::span(codes.data(), codes.byte_size()))
    code = static_cast<std::byte>(is_extreme ? lowest + trial.one_of({0, 255, 255}) : trial.between(0, 255));
  return codes;
}

DType either_sign(Trial& trial) { return trial.one_in(3) ? DType::i8 : DType::u8; }

Value powers_of_two(Trial& trial, const Shape& shape, int least, int most) {
  Tensor powers(DType::f32, shape);
  for (float& power : powers.values<float>()) power = std::ldexp(1.0F, static_cast<int>(trial.between(least, most)));
  return weight(powers);
}

Window random_window(Trial& trial) {
  Window window{trial.one_of({1, 1, 2, 3, 3, 3, 5, 7}), trial.one_of({1, 1, 1, 2, 2, 3}),
                trial.one_of({1, 1, 1, 1, 2, 5})};
  if (!trial.one_in(3)) window.before = trial.between(0, window.extent()), window.after = trial.between(0, window.size);
  return window;
}

Shape image_for(Trial& trial, const Conv& op, int64_t channels) {
  return {trial.one_of({1, 1, 2}), op.rows.extent() + trial.between(0, 12), op.columns.extent() + trial.between(0, 22),
          channels};
}

/// The i32 sums of a convolution of codes, with weights that are symmetric or have any zero points.
Value exact_conv(Trial& trial, const Conv& op, const Value& x, const Value& zero, int64_t outputs) {
  const DType dtype = trial.one_in(3) ? DType::u8 : DType::i8;
  const Value weights =
      weight(random_codes(trial, dtype, {outputs, x.dim(3) / op.groups, op.rows.size, op.columns.size}));
  const Value zeros = trial.one_in(3) ? weight(random_codes(trial, dtype, {outputs, 1, 1, 1}))
                                      : scalar(dtype == DType::u8 ? 128 : 0, dtype);
  return {op, {centered(x, zero, DType::i32), centered(weights, zeros, DType::i32), full({outputs}, 0, DType::i32)}};
}

Value real_input(Trial& trial, const Shape& shape) {
  const DType dtype = either_sign(trial);
  return dequantize(trial.input(random_codes(trial, dtype, shape)), powers_of_two(trial, {}, -6, -4),
                    weight(random_codes(trial, dtype, {})));
}

/// Quantises and dequantises, so that numbers up to about 8 in size fit.
Value requantized(Trial& trial, const Value& x, const Shape& parameters = {}) {
  const Value scale = powers_of_two(trial, parameters, -5, -3);
  const Value zero = weight(random_codes(trial, either_sign(trial), parameters));
  return dequantize(quantize(x, scale, zero), scale, zero);
}

Value real_conv(Trial& trial, const Conv& op, const Value& x, int64_t outputs) {
  const Shape shape{outputs, x.dim(3) / op.groups, op.rows.size, op.columns.size};
  const Value weights =
      dequantize(weight(random_codes(trial, DType::i8, shape)), powers_of_two(trial, {outputs, 1, 1, 1}, -10, -9), {});
  return {op, {x, weights, cast(weight(random_codes(trial, DType::i8, {outputs})), DType::f32) / 64}};
}

TEST_P(Quantized, DenseAndGroupedSumsAreExact) {
  for_each_seed(120, [](Trial& trial, const cpu::Kernels& kernels) {
    const Conv op{random_window(trial), random_window(trial), trial.one_of({1, 1, 1, 2, 6})};
    const auto channels = [&] { return op.groups > 1 ? op.groups * trial.between(2, 20) : trial.channels(); };
    const DType dtype = either_sign(trial);
    const Value x = trial.input(random_codes(trial, dtype, image_for(trial, op, channels())));
    const Tensor zero = random_codes(trial, dtype, {});
    const bool is_dynamic = trial.one_in(4);
    const std::string steps =
        trial.check(kernels, {exact_conv(trial, op, x, is_dynamic ? trial.input(zero) : weight(zero), channels())}, 0);
    EXPECT_THAT(steps, Not(HasSubstr("*Conv")));
  });
}

TEST_P(Quantized, SumsAreExactOnBothSidesOfTheWeightsBound) {
  for_each_seed(60, [](Trial& trial, const cpu::Kernels& kernels) {
    const Conv op{random_window(trial), {trial.one_of({1, 2, 5})}, trial.one_of({1, 1, 3})};
    const Shape shape{op.groups * trial.channels(), 8 * trial.between(1, 5), op.rows.size, op.columns.size};
    const int64_t taps = op.rows.size * op.columns.size;
    Tensor codes(DType::i8, shape);
    const std::span weights = codes.values<std::int8_t>();
    for (std::int8_t& code : weights) code = static_cast<std::int8_t>(trial.between(-32, 32));

    // Four weights that share a 16-bit sum come to the bound, or to one more.
    const int excess = trial.one_of({0, 1});
    const int sign = trial.one_of({-1, 1});
    const int64_t first =
        (trial.between(0, shape[0] * shape[1] / 8 - 1) * 8 + trial.one_of({0, 2})) * taps + trial.between(0, taps - 1);
    for (const auto& [input, size] : {std::pair(0, 90), {1, 8}, {4, 20}, {5, 10 + excess}})
      weights[first + input * taps] = static_cast<std::int8_t>(sign * size);

    const Shape image = image_for(trial, op, op.groups * shape[1]);
    const Value x = trial.input(trial.one_in(2) ? reference::evaluate(full(image, 255, DType::u8))
                                                : random_codes(trial, DType::u8, image));
    const Value sums(op, {centered(x, weight(random_codes(trial, DType::u8, {})), DType::i32),
                          centered(weight(codes), {}, DType::i32), full({shape[0]}, 0, DType::i32)});
    const std::string steps = trial.check(kernels, {sums}, 0);
    if (kernels.integers.bounded_bytes.multiply != nullptr && excess == 0) {
      EXPECT_THAT(steps, HasSubstr("i8 conv"));
    }
  });
}

TEST_P(Quantized, FactorsOfChannelsJoinTheScales) {
  for_each_seed(20, [](Trial& trial, const cpu::Kernels& kernels) {
    const int64_t channels = 1 + trial.channels();
    const Value x = real_input(trial, {1, 4, 8, channels});
    const Value y =
        requantized(trial, relu(real_conv(trial, Conv(), x, channels)) * powers_of_two(trial, {channels}, 0, 3));
    const Value restored = y * powers_of_two(trial, {channels}, -3, 0);
    const std::string steps = trial.check(kernels, {reduce(ReduceKind::mean, restored, {1, 2})}, 0);
    EXPECT_THAT(steps, testing::AllOf(HasSubstr("conv 1x1 + max, quantize"), Not(HasSubstr("dequantize"))));
  });
}

TEST_P(Quantized, DepthwiseSumsAreExact) {
  for_each_seed(120, [](Trial& trial, const cpu::Kernels& kernels) {
    const int64_t channels = trial.one_in(8) ? trial.between(200, 400) : 1 + trial.channels();
    const Conv op{random_window(trial), random_window(trial), channels};
    const Value x = trial.input(random_codes(trial, DType::u8, image_for(trial, op, channels + 3)));
    const Value zero = weight(random_codes(trial, DType::u8, trial.one_in(2) ? Shape{channels} : Shape{}));
    const Value part = trial.one_in(2) ? slice(x, 3, 2, channels)
                                       : trial.input(random_codes(trial, DType::u8, image_for(trial, op, channels)));
    EXPECT_THAT(trial.check(kernels, {exact_conv(trial, op, part, zero, channels)}, 0), HasSubstr("depthwise"));
  });
}

TEST_P(Quantized, WinogradsSumsAreExact) {
  std::string steps;
  for_each_seed(30, [&](Trial& trial, cpu::Kernels kernels) {
    // As if bytes were so slow that nothing is left to the direct method.
    kernels.integers.bytes.cost = 100;
    const Conv op{{3, 1, 1, trial.between(0, 2), trial.between(0, 2)}, {3, 1, 1, trial.between(0, 2), 1}};
    const int64_t side = trial.one_of({4, 13});
    const int64_t inputs = trial.one_in(4) ? trial.between(220, 300) : 16 + trial.channels();
    const Value x = trial.input(
        random_codes(trial, DType::u8, {1, side + trial.between(0, 3), side + trial.between(0, 9), inputs}));
    steps += trial.check(
        kernels, {exact_conv(trial, op, x, weight(random_codes(trial, DType::u8, {})), 16 + trial.channels())}, 0);
  });
  EXPECT_THAT(steps, testing::AllOf(HasSubstr("i16 winograd 2x2"), HasSubstr("i16 winograd 4x4")));
}

TEST_P(Quantized, WinogradTakesTheLargestSums) {
  cpu::Kernels slow_bytes = kernels();
  slow_bytes.integers.bytes.cost = 100;
  for (const auto& [dtype, code, inputs] :
       {std::tuple(DType::i8, -128, 226), {DType::i8, -128, 228}, {DType::u8, 255, 114}, {DType::u8, 255, 116}}) {
    Trial trial(0);
    const Value x = trial.input(reference::evaluate(full({1, 18, 18, inputs}, 0, DType::u8)));
    const Value weights = centered(full({16, inputs, 3, 3}, code, dtype), {}, DType::i32);
    const Value sums(Conv{{3}, {3}},
                     {centered(x, scalar(255, DType::u8), DType::i32), weights, full({16}, 0, DType::i32)});
    EXPECT_EQ(trial.check(slow_bytes, {sums}, 0), "i16 winograd 4x4\n");
  }
}

TEST_P(Quantized, ProductsOfTwoInputsAreExact) {
  for_each_seed(60, [](Trial& trial, const cpu::Kernels& kernels) {
    const auto factor = [&](const Shape& shape) {
      const DType dtype = either_sign(trial);
      const Tensor zero = random_codes(trial, dtype, {});
      const bool is_turned = trial.one_in(2);
      const Value codes = trial.input(random_codes(trial, dtype, is_turned ? permuted(shape, {0, 1, 3, 2}) : shape));
      return centered(is_turned ? swap_axes(codes, 2, 3) : codes, trial.one_in(3) ? trial.input(zero) : weight(zero),
                      DType::i32);
    };
    const int64_t depth = trial.one_in(5) ? 700 : trial.channels();
    const Value a = factor({2, trial.one_of({1, 3}), trial.between(1, 110), depth});
    const Value b = factor({trial.one_of({1, 2}), 3, depth, trial.channels()});
    EXPECT_THAT(trial.check(kernels, {matmul(a, b)}, 0), HasSubstr("i16 matmul"));
  });
}

TEST_P(Quantized, EachPanelOfAProductIsRequantisedAlike) {
  for (const int64_t width : {64, 65, 80, 96, 100, 144, 288}) {
    Trial trial(width);
    const Value product = matmul(real_input(trial, {12, 8}), real_input(trial, {8, width}));
    EXPECT_THAT(trial.check(kernels(), {requantized(trial, product)}, 0), HasSubstr("i16 matmul + quantize"));
  }
}

TEST_P(Quantized, AZeroPointThatIsNotWholeIsKept) {
  Trial trial(0);
  const Value x(Dequantize(), {trial.input(random_codes(trial, DType::u8, {1, 6, 6, 16})), scalar(0.01, DType::f32),
                               scalar(1.1, DType::f32)});
  trial.check(kernels(), {real_conv(trial, {}, x, 16)});
  const Value weights = cast(weight(random_codes(trial, DType::i8, {16, 16, 1, 1})), DType::f32) - 0.05;
  trial.check(kernels(), {Value(Conv(), {real_input(trial, x.shape()), weights, trial.weights({16})})});
}

TEST_P(Quantized, GapsInADepthwiseWindowTakeNoMemory) {
  Trial trial(0);
  const Window sparse{3, 1, 200'000'000, 200'000'000, 200'000'000};
  const Value x = trial.input(random_codes(trial, DType::u8, {1, 4, 4, 64}));
  trial.check(kernels(), {exact_conv(trial, {sparse, sparse, 64}, x, scalar(7, DType::u8), 64)}, 0);
}

TEST_P(Quantized, CodesAreSummedAsTheyAre) {
  for_each_seed(20, [](Trial& trial, const cpu::Kernels& kernels) {
    const Value x = real_input(trial, {2, trial.between(1, 30), trial.between(2, 30), 1 + trial.channels()});
    const std::string steps =
        trial.check(kernels, {reduce(trial.one_of({ReduceKind::sum, ReduceKind::mean}), x, {1, 2})}, 1e-6);
    EXPECT_THAT(steps, testing::AllOf(Not(HasSubstr("dequantize")), Not(HasSubstr("*"))));
  });
}

TEST_P(Quantized, NormalisedLinesBecomeCodesAtOnce) {
  for_each_seed(20, [](Trial& trial, const cpu::Kernels& kernels) {
    const Value x = trial.input({trial.between(1, 90), trial.one_of<int64_t>({trial.channels() + 1, 2500})});
    const Value codes =
        quantize(normalize(x, {1}, 1e-5) * trial.weights({x.dim(1)}), scalar(0.01, DType::f32), scalar(128, DType::u8));
    // One code in 255, for a number next to a tie.
    EXPECT_EQ(trial.check(kernels, {codes}, 1.0 / 128), "normalize + quantize\n");
  });
}

TEST_P(Quantized, LongSumsOfExtremeCodesAreExact) {
  constexpr int64_t kDepth = 33'001;
  for (const auto& [dtype, code, zero] : {std::tuple(DType::i8, -128, 0), {DType::i8, 127, 0}, {DType::u8, 255, 0}}) {
    Trial trial(0);
    const Value x = trial.input(reference::evaluate(full({3, kDepth}, 255, DType::u8)));
    const Value weights = centered(full({kDepth, 5}, code, dtype), scalar(zero, dtype), DType::i32);
    EXPECT_THAT(trial.check(kernels(), {matmul(centered(x, {}, DType::i32), weights)}, 0), Not(HasSubstr("*")));
    EXPECT_THAT(to_vector<int64_t>(trial.results()[0]), testing::Each(255 * kDepth * code));
  }
}

TEST_P(Quantized, LayersKeepCodesBetweenThem) {
  for_each_seed(90, [](Trial& trial, const cpu::Kernels& kernels) {
    const Window three{3, 1, 1, 1, 1};
    Value x =
        real_input(trial, {trial.one_of({1, 1, 2}), trial.between(4, 24), trial.between(4, 24), trial.between(2, 20)});
    for (int layer = 0; layer < 5; ++layer) {
      const int64_t channels = x.dim(3);
      const Conv depthwise{three, three, channels};
      switch (trial.between(0, 8)) {
        case 0: x = clamp(real_conv(trial, {}, x, trial.channels() + 1), 0, 6); break;
        case 1: x = relu(real_conv(trial, {three, three}, x, trial.between(2, 24))); break;
        case 2: x = real_conv(trial, depthwise, requantized(trial, x, {channels}), channels); break;
        case 3: x = relu(real_conv(trial, {}, x, channels) + x); break;
        case 4: x = requantized(trial, real_conv(trial, depthwise, x, channels)) + x; break;
        case 5: x = Value(Pool{ReduceKind::max, three, three}, {x}); break;
        case 6: x = concat({x, requantized(trial, abs(x) - 2)}, 3); break;
        case 7: x = x * real_input(trial, trial.one_in(2) ? Shape{channels} : with_dim(x.shape(), 3, 1)); break;
        default: x = transpose(slice(x, 2, 0, ceil_div(x.dim(2), 2), 2), {0, 2, 1, 3});
      }
      x = requantized(trial, x);
    }
    const std::string steps = trial.check(kernels, {x}, 0);
    EXPECT_THAT(steps, Not(HasSubstr("*")));
    EXPECT_THAT("\n" + steps, Not(testing::ContainsRegex("(\n|> )(conv|depthwise|winograd|paired)")));
  });
}

TEST_P(Quantized, BytesMoveInEveryOrder) {
  for_each_seed(120, [](Trial& trial, const cpu::Kernels& kernels) {
    const Shape shape{trial.between(1, 40), trial.one_of<int64_t>({2, 3, trial.between(1, 40)}), trial.between(1, 80)};
    Value x = transpose(trial.input(random_codes(trial, either_sign(trial), shape)), trial.permutation(3));
    if (trial.one_in(2)) x = slice(x, 2, 0, ceil_div(x.dim(2), 2), 2);
    if (trial.one_in(3)) x = concat({x, x}, trial.between(0, 2));
    EXPECT_THAT(trial.check(kernels, {x}, 0), Not(HasSubstr("*")));
  });
}

TEST_P(Quantized, BytesAreShuffledIntoPixels) {
  for_each_seed(60, [](Trial& trial, const cpu::Kernels& kernels) {
    const Shape shape{trial.between(1, 4), trial.between(1, 20), trial.between(1, 20), trial.between(1, 3),
                      trial.between(1, 5)};
    const Value x = trial.input(random_codes(trial, either_sign(trial), shape));
    EXPECT_THAT(trial.check(kernels, {transpose(x, {0, 3, 1, 4, 2})}, 0), Not(HasSubstr("*")));
  });
}

TEST_P(Quantized, AFunctionOfCodesIsATable) {
  for_each_seed(30, [](Trial& trial, const cpu::Kernels& kernels) {
    const Value x = real_input(trial, {trial.between(1, 300), trial.channels()});
    const Value codes = quantize(x * requantized(trial, sigmoid(x)), scalar(0.031, DType::f32), scalar(9, DType::u8));
    EXPECT_EQ(trial.check(kernels, {codes}, 0), "look up\n");
  });
}

TEST_P(Quantized, QuantisingSaturatesAndBreaksTiesAsTheReferenceDoes) {
  std::vector<float> numbers{NAN, INFINITY, -INFINITY, 3e9F, -3e9F, 1e30F, -0.0F};
  for (int quarter = -700; quarter < 700; ++quarter) numbers.push_back(static_cast<float>(quarter) / 4);
  for (const int zero : {0, 3, 128, 255}) {
    for (const bool shifts_first : {false, true}) {
      Trial trial(0);
      const Value x = trial.input(Tensor::borrow(numbers.data(), {std::ssize(numbers)}));
      const auto codes = [&](const Value& real) {
        return Value(Quantize{DType::u8, shifts_first}, {real, scalar_like(0.5, x), scalar_like(zero, x)});
      };
      EXPECT_THAT(trial.check(kernels(), {codes(x), codes(x * 2 + 1)}, 0), Not(HasSubstr("*")));
    }
  }
}

}  // namespace
}  // namespace tercel
