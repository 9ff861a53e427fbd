#include "reference/reference.h"

#include <cmath>
#include <limits>

#include "base/elements.h"
#include "errors.h"
#include "graph/build.h"

namespace tercel {
namespace {

using Numbers = std::vector<double>;
using enum DType;

constexpr double kIntMin = std::numeric_limits<std::int32_t>::min();
constexpr double kIntMax = std::numeric_limits<std::int32_t>::max();

Value of(DType dtype, const Numbers& numbers) { return literal(converted(to_tensor(numbers), dtype)); }
Value of(DType dtype, const Shape& shape, const Numbers& numbers) { return reshape(of(dtype, numbers), shape); }
Value counting(DType dtype, const Shape& shape) { return reshape(cast(iota(shape.elements()), dtype), shape); }

Numbers numbers(const Value& value) { return to_vector<double>(reference::evaluate(value)); }
Numbers numbers(const Op& op, const std::vector<Value>& operands) { return numbers(Value(op, operands)); }

testing::Matcher<Numbers> are(const Numbers& expected, double tolerance = 0) {
  std::vector<testing::Matcher<double>> matchers;
  for (const double number : expected) matchers.emplace_back(testing::NanSensitiveDoubleNear(number, tolerance));
  return testing::ElementsAreArray(matchers);
}

class EveryNumber : public testing::TestWithParam<DType> {};
INSTANTIATE_TEST_SUITE_P(Reference, EveryNumber,
                         testing::Values(u8, u16, u32, u64, i8, i16, i32, i64, f16, bf16, f32, f64),
                         [](const auto& test) { return std::string(to_string(test.param)); });

TEST_P(EveryNumber, ElementwiseOperandsBroadcast) {
  const Value column = of(GetParam(), {2, 1}, {2, 6});
  const Value row = of(GetParam(), {1, 2, 3});
  EXPECT_THAT(numbers(column * row + 1), are({3, 5, 7, 7, 13, 19}));
  EXPECT_THAT(numbers(select(less(row, column), row, column)), are({1, 2, 2, 1, 2, 3}));
  EXPECT_THAT(numbers(Binary{BinaryKind::pow}, {column, row}), are({2, 4, 8, 6, 36, GetParam() == i8 ? -40. : 216.}));
}

TEST_P(EveryNumber, MovesElements) {
  const Value x = counting(GetParam(), {2, 3});
  EXPECT_THAT(numbers(transpose(counting(GetParam(), {2, 2, 3}), {2, 0, 1})),
              are({0, 3, 6, 9, 1, 4, 7, 10, 2, 5, 8, 11}));
  EXPECT_THAT(numbers(slice(x, {1, 2}, {-1, -2}, {2, 2})), are({5, 3, 2, 0}));
  EXPECT_THAT(numbers(broadcast(counting(GetParam(), {2, 1}), {2, 2, 2})), are({0, 0, 1, 1, 0, 0, 1, 1}));
  EXPECT_THAT(numbers(concat({x, slice(x, 1, 0, 0), slice(x, 1, 1, 1)}, 1)), are({0, 1, 2, 1, 3, 4, 5, 4}));
  EXPECT_THAT(numbers(pad(x, {1, 0}, {0, 1}, scalar_like(9, x))), are({9, 9, 9, 9, 0, 1, 2, 9, 3, 4, 5, 9}));
}

TEST_P(EveryNumber, GathersAndScatters) {
  const Value x = counting(GetParam(), {2, 3});
  const Value indices = of(i64, {2, 2}, {2, -1, 0, 1});
  const Value updates = of(GetParam(), {2, 2}, {7, 8, 1, 9});
  EXPECT_THAT(numbers(gather(x, of(i64, {-1, 0}), 1)), are({2, 0, 5, 3}));
  EXPECT_THAT(numbers(gather_elements(x, indices, 1)), are({2, 2, 3, 4}));
  EXPECT_THAT(numbers(Scatter{ScatterKind::replace, 1}, {x, indices, updates}), are({0, 1, 8, 1, 9, 5}));
  EXPECT_THAT(numbers(Scatter{ScatterKind::add, 1}, {x, indices, updates}), are({0, 1, 17, 4, 13, 5}));
  EXPECT_THAT(numbers(Resample{{1}}, {x, of(i32, {2, 1}, {2, 0}), full({2, 1}, 0, f32)}), are({2, 0, 5, 3}));
}

TEST_P(EveryNumber, Reduces) {
  const Value x = counting(GetParam(), {2, 2, 3});
  EXPECT_THAT(numbers(reduce(ReduceKind::sum, x, {0, 2})), are({24, 42}));
  EXPECT_THAT(numbers(reduce(ReduceKind::mean, x, {2})), are({1, 4, 7, 10}));
  EXPECT_THAT(numbers(reduce(ReduceKind::product, x, {0})), are({0, 7, 16, 27, 40, 55}));
  EXPECT_THAT(numbers(reduce(ReduceKind::min, x, {1, 2})), are({0, 6}));
  EXPECT_THAT(numbers(reduce(ReduceKind::max, x, {0, 1})), are({9, 10, 11}));
  EXPECT_THAT(numbers(Accumulate{ReduceKind::sum, 0}, {counting(GetParam(), {3, 2})}), are({0, 1, 2, 4, 6, 9}));
  EXPECT_THAT(numbers(TopK{0, 3, true}, {of(GetParam(), {1, 5, 3, 5})}), are({1, 3, 2}));
  EXPECT_THAT(numbers(TopK{0, 1, false}, {of(GetParam(), {3, 2}, {4, 0, 2, 1, 2, 0})}), are({1, 0}));
}

TEST_P(EveryNumber, MultipliesMatricesAndPools) {
  const Value a = counting(GetParam(), {2, 1, 1, 2});
  const Value b = counting(GetParam(), {2, 2, 2});
  EXPECT_THAT(numbers(matmul(a, b)), are({2, 3, 6, 7, 6, 11, 26, 31}));
  EXPECT_THAT(numbers(matmul(counting(GetParam(), {2, 2}), counting(GetParam(), {2, 5}))),
              are({5, 6, 7, 8, 9, 15, 20, 25, 30, 35}));
  const Value image = counting(GetParam(), {1, 3, 3, 1});
  const Window window{.size = 2, .stride = 2, .after = 1};
  EXPECT_THAT(numbers(Pool{ReduceKind::sum, window, window}, {image}), are({8, 7, 13, 8}));
  EXPECT_THAT(numbers(Pool{ReduceKind::max, window, window}, {image}), are({4, 5, 7, 8}));
}

TEST(Reference, IntegerArithmeticIsDefinedEverywhere) {
  const Value a = of(i32, {kIntMin, 7, -7, 7});
  const Value b = of(i32, {-1, 0, 2, -2});
  EXPECT_THAT(numbers(a / b), are({kIntMin, 0, -3, -3}));
  EXPECT_THAT(numbers(Binary{BinaryKind::mod}, {a, b}), are({0, 0, 1, -1}));
  EXPECT_THAT(numbers(Binary{BinaryKind::fmod}, {a, b}), are({0, 0, -1, 1}));
  EXPECT_THAT(numbers(a + b), are({kIntMax, 7, -5, 5}));
  EXPECT_THAT(numbers(abs(a)), are({kIntMin, 7, 7, 7}));
  EXPECT_THAT(numbers(of(u16, {65535}) * 65535), are({1}));
  EXPECT_THAT(numbers(Binary{BinaryKind::pow}, {of(i32, {-1, -1, 2, 0}), of(i32, {-3, -2, -1, 0})}),
              are({-1, 1, 0, 1}));
  const Value counts = of(i8, {1, 8, -1});
  EXPECT_THAT(numbers(Binary{BinaryKind::shift_left}, {of(i8, {-5}), counts}), are({-10, 0, 0}));
  EXPECT_THAT(numbers(Binary{BinaryKind::shift_right}, {of(i8, {-5}), counts}), are({-3, -1, -1}));
  EXPECT_THAT(numbers(reduce(ReduceKind::mean, of(i8, {-100, -101}), {0})), are({-100}));
}

TEST(Reference, BooleansStayZeroOrOne) {
  const Value x = of(boolean, {0, 1});
  EXPECT_THAT(numbers(unary(UnaryKind::invert, x)), are({1, 0}));
  EXPECT_THAT(numbers(unary(UnaryKind::invert, cast(x, u8))), are({255, 254}));
  EXPECT_TRUE(identical(reference::evaluate(Value(Scatter{ScatterKind::add, 0}, {x, of(i64, {1}), of(boolean, {1})})),
                        reference::evaluate(x)));
}

TEST(Reference, UnaryFunctionsHaveTheirKnownValues) {
  using enum UnaryKind;
  const Value x = of(f32, {-1000, -1, 2.5, 1000});
  EXPECT_THAT(numbers(Unary{round}, {x}), are({-1000, -1, 2, 1000}));
  EXPECT_THAT(numbers(Unary{sigmoid}, {x}), are({0, 0.268941, 0.924142, 1}, 1e-6));
  EXPECT_THAT(numbers(Unary{softplus}, {x}), are({0, 0.313262, 2.578890, 1000}, 1e-6));
  EXPECT_THAT(numbers(Unary{silu}, {x}), are({0, -0.268941, 2.310355, 1000}, 1e-6));
  EXPECT_THAT(numbers(Unary{gelu}, {x}), are({0, -0.158655, 2.484476, 1000}, 1e-6));
  EXPECT_THAT(numbers(Unary{gelu_tanh}, {x}), are({0, -0.158808, 2.484916, 1000}, 1e-6));
  EXPECT_THAT(numbers(Unary{hard_swish}, {x}), are({0, -1. / 3, 2.291667, 1000}, 1e-6));
  EXPECT_THAT(numbers(Bitcast{u16}, {of(f16, {1})}), are({0x3C00}));
}

TEST(Reference, NanSpreadsAndSortsLast) {
  const Value x = of(f32, {0, NAN, -INFINITY, -0.0, -NAN});
  EXPECT_THAT(numbers(relu(x)), are({0, NAN, 0, 0, NAN}));
  EXPECT_THAT(numbers(minimum(scalar(-1, f32), x)), are({-1, NAN, -INFINITY, -1, NAN}));
  EXPECT_THAT(numbers(reduce(ReduceKind::max, slice(x, 0, 0, 3), {0})), are({NAN}));
  EXPECT_THAT(numbers(TopK{0, 5, false}, {x}), are({2, 0, 3, 1, 4}));
}

TEST(Reference, SumsDoNotLoseSmallTerms) {
  const Value x = of(f32, {1, 3}, {1e8, 1, -1e8});
  EXPECT_THAT(numbers(reduce(ReduceKind::sum, x, {1})), are({1}));
  EXPECT_THAT(numbers(matmul(x, full({3, 1}, 1, f32))), are({1}));
}

TEST(Reference, NormalisesAlongAnyAxis) {
  const Value x = of(f64, {2, 2}, {1000, 0, 1000 + std::log(3), 0});
  EXPECT_THAT(numbers(softmax(x, 0)), are({0.25, 0.5, 0.75, 0.5}, 1e-12));
  EXPECT_THAT(numbers(normalize(of(f32, {2, 2}, {1, 5, 7, 5}), {0}, 16)), are({-0.6, 0, 0.6, 0}, 1e-7));
}

TEST(Reference, ResamplesOneAxisAfterAnother) {
  const Value indices = of(i32, {2, 2}, {0, 1, 1, 1});
  const Value weights = of(f32, {2, 2}, {0.75, 0.25, 0.5, 0.5});
  EXPECT_THAT(numbers(Resample{{0, 1}}, {counting(f32, {2, 2}), indices, weights, indices, weights}),
              are({0.75, 1.5, 2.25, 3}));
}

TEST(Reference, Convolves) {
  // Along a row of three pixels, with two channels in a group each.
  const Value x = counting(f32, {1, 1, 3, 2});
  const Value weights = of(f32, {2, 1, 1, 2}, {1, 10, 100, 1000});
  const Value bias = of(f32, {0.5, 0});
  EXPECT_THAT(numbers(Conv{{}, {.size = 2, .dilation = 2, .before = 1}, 2}, {x, weights, bias}),
              are({20.5, 3000, 40.5, 5100}));
  EXPECT_THAT(numbers(ConvTranspose{{}, {.size = 2, .stride = 2, .before = 3, .after = -1}, 2}, {x, weights, bias}),
              are({20.5, 3000, 4.5, 500, 40.5, 5000, 0.5, 0}));
  // One pixel and one group: the two read their weights transposed.
  const std::vector<Value> dense{of(f32, {1, 1, 1, 2}, {1, 2}), reshape(weights, {2, 2, 1, 1}), bias};
  EXPECT_THAT(numbers(Conv{}, dense), are({21.5, 2100}));
  EXPECT_THAT(numbers(ConvTranspose{}, dense), are({201.5, 2010}));
}

TEST(Reference, EmptyOperandsGiveIdentities) {
  const Value none = counting(f32, {2, 0});
  EXPECT_THAT(numbers(exp(none) + none), are({}));
  EXPECT_THAT(numbers(reduce(ReduceKind::product, none, {1})), are({1, 1}));
  EXPECT_THAT(numbers(reduce(ReduceKind::max, none, {1})), are({-INFINITY, -INFINITY}));
  EXPECT_THAT(numbers(reduce(ReduceKind::mean, cast(none, i32), {1})), are({0, 0}));
  EXPECT_THAT(numbers(reduce(ReduceKind::min, cast(none, boolean), {1})), are({1, 1}));
  EXPECT_THAT(numbers(matmul(none, counting(f32, {0, 1}))), are({0, 0}));
  EXPECT_THAT(numbers(pad(none, {0, 1}, {0, 0}, scalar(7, f32))), are({7, 7}));
}

TEST(Evaluate, NamesTheNodeWhoseIndexIsOutOfRange) {
  const Value x = counting(f32, {3});
  const Value indices = input(0, {i64, {1}});
  for (const Value& y :
       {gather(x, indices, 0), gather_elements(x, indices, 0), Value(Scatter{}, {x, indices, full({1}, 0, f32)})}) {
    y.attribute_to("pick");
    for (const int64_t index : {3, -4}) {
      const Tensor given = to_tensor<int64_t>({index});
      EXPECT_EQ(message_of(ErrorCode::invalid_argument, [&] { reference::evaluate({&y, 1}, {&given, 1}); }),
                fmt::format("node 'pick': index {} is out of range for an axis of size 3", index));
    }
  }
}

TEST(Evaluate, LiteralsAndReshapesAreNotCopied) {
  const Tensor tensor = to_tensor<float>({1, 2, 3, 4});
  EXPECT_EQ(reference::evaluate(weight(tensor)).data(), tensor.data());
  EXPECT_EQ(reference::evaluate(reshape(weight(tensor), {2, 2})).data(), tensor.data());
}

TEST(Evaluate, KeepsOutputsThatAreAlsoOperands) {
  const Value doubled = input(0, {f32, {1}}) * 2;
  const std::vector outputs{doubled, doubled + 1, doubled};
  const Tensor given = to_tensor<float>({4});
  Numbers results;
  for (const Tensor& result : reference::evaluate(outputs, {&given, 1})) results.push_back(result.values<float>()[0]);
  EXPECT_THAT(results, are({8, 9, 8}));
}

// Without sharing, this would take 2^50000 steps.
TEST(Evaluate, ComputesEachValueOfADeepChainOnce) {
  Value chain = scalar(0, i32);
  for (int i = 0; i < 50'000; ++i) chain = maximum(chain, chain) + 1;
  EXPECT_EQ(reference::scalar_value(chain), 50'000);
}

TEST(Evaluate, FoldingKeepsTheFingerprint) {
  const Value lazy = counting(f32, {2}) + 1;
  const Value folded = reference::fold(lazy);
  EXPECT_NE(folded.as<Literal>(), nullptr);
  EXPECT_EQ(folded.fingerprint(), lazy.fingerprint());
  EXPECT_THAT(numbers(folded * lazy), are({1, 4}));
  EXPECT_EQ(reference::scalar_value(lazy), std::nullopt);
  EXPECT_EQ(reference::scalar_value(input(0, {f32, {}})), std::nullopt);
}

}  // namespace
}  // namespace tercel
