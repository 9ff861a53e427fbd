#include <gmock/gmock.h>

#include <numbers>

#include "errors.h"
#include "graph/build.h"
#include "passes/optimize.h"
#include "passes/pattern.h"

namespace tercel {
namespace {

/// The operators that are left, in order.
std::string optimized(const std::vector<Value>& outputs) {
  std::string names;
  for (const Graph graph = optimize(Graph(outputs)); const Value& value : graph.values()) {
    if (!value.is_constant() && !value.as<Input>())
      names += (names.empty() ? "" : " ") + std::string(name_of(value.op()));
  }
  return names;
}

Value any(const Shape& shape) { return weight(Tensor(DType::f32, shape)); }

Value conv(const Value& x, int64_t size = 1) {
  return to_channels_first({Conv{{size}, {size}}, {to_channels_last(x), any({8, x.dim(1), size, size}), any({8})}});
}

class Passes : public testing::Test {
 protected:
  Value x_ = input(0, {DType::f32, {1, 8, 6, 6}});
};

TEST_F(Passes, OnlyTheEdgesKeepTransposes) {
  const Value a = relu(conv(x_));
  const Value b = conv(concat({a, slice(a, 1, 0, 4)}, 1));
  EXPECT_EQ(optimized({b * sigmoid(reduce(ReduceKind::mean, b, {2, 3}))}),
            "Transpose Conv max Slice Concat Conv Reduce sigmoid mul Transpose");
}

TEST_F(Passes, AChannelShuffleStaysChannelsLast) {
  const Value shuffled = reshape(swap_axes(reshape(conv(x_), {1, 2, 4, 6, 6}), 1, 2), x_.shape());
  EXPECT_EQ(optimized({conv(shuffled)}), "Transpose Conv Reshape Transpose Reshape Conv Transpose");
}

TEST_F(Passes, ScalesShiftsAndPaddingJoinTheConvolution) {
  const Value padded = pad(x_, {0, 0, 1, 1}, {0, 0, 1, 0}, scalar_like(0, x_));
  EXPECT_EQ(optimized({(any({8, 1, 1}) * conv(conv(padded, 3)) - any({8, 1, 1})) * 2}),
            "Pad Transpose Conv Conv Transpose");
  const Value later = pad(conv(x_), {0, 0, 1, 1}, {0, 0, 1, 0}, scalar_like(0, x_));
  EXPECT_EQ(optimized({conv(later, 3)}), "Transpose Conv Conv Transpose");
}

TEST_F(Passes, ASharedConvolutionIsNotComputedTwice) {
  const Value y = conv(x_);
  EXPECT_EQ(optimized({y + y * 3}), "Transpose Conv mul add Transpose");
  EXPECT_EQ(optimized({conv(y) + y * 3}), "Transpose Conv Conv mul add Transpose");
}

TEST_F(Passes, ActivationsAreFoundInEverySpelling) {
  const Value& x = x_;
  const Value bell = unary(UnaryKind::erf, x / std::numbers::sqrt2) + 1;
  const Value cube = binary(BinaryKind::pow, x, scalar_like(3, x));
  for (const Value& y : {x * bell * 0.5, (x * 0.5) * bell, x * (0.5 * bell)}) EXPECT_EQ(optimized({y}), "gelu");
  EXPECT_EQ(optimized({0.5 * x * (1 + tanh(0.7978846 * (x + 0.044715 * cube)))}), "gelu_tanh");
  EXPECT_EQ(optimized({sigmoid(x) * x}), "silu");
  for (const Value& y :
       {x * clamp(x + 3, 0, 6) / 6, x * (clamp(x + 3, 0, 6) / 6), clamp(x * (1.0 / 6) + 0.5, 0, 1) * x}) {
    EXPECT_EQ(optimized({y}), "hard_swish");
  }
}

TEST_F(Passes, NearMissesAreLeftAlone) {
  EXPECT_EQ(optimized({x_ * clamp(x_ * 0.2 + 0.5, 0, 1)}), "mul add max min mul");
  EXPECT_EQ(optimized({x_ * sigmoid(x_ * 1.702)}), "mul sigmoid mul");
  EXPECT_EQ(optimized({x_ * (unary(UnaryKind::erf, x_ * 0.7) + 1)}), "mul erf add mul");
}

TEST_F(Passes, LayerNormIsFound) {
  const Value centred = x_ - reduce(ReduceKind::mean, x_, {3});
  const Value squares = binary(BinaryKind::pow, centred, scalar_like(2, x_));
  EXPECT_EQ(optimized({centred / sqrt(reduce(ReduceKind::mean, squares, {3}) + 1e-5)}), "Normalize");
  const Value size = sqrt(reduce(ReduceKind::mean, x_ * x_, {3}) + 1e-5);
  EXPECT_EQ(optimized({(1 - x_) / size}), "sub mul Reduce add sqrt div");
}

TEST_F(Passes, ARewriteToAnotherTypeIsAnError) {
  const Value y = sigmoid(x_);
  y.attribute_to("gate");
  const auto message_for = [&](const Value& replacement) {
    return message_of(ErrorCode::unsupported,
                      [&] { rewrite(Graph({&y, 1}), [&](const Site&) { return replacement; }); });
  };
  EXPECT_EQ(message_for(reshape(x_, {8, 36})),
            "node 'gate': a rewrite of sigmoid turned f32[1,8,6,6] into f32[8,36], which is a fault in Tercel");
  EXPECT_THAT(message_for(cast(x_, DType::f16)), testing::HasSubstr("into f16[1,8,6,6]"));
}

TEST_F(Passes, ANumberThatRaisesTheRankIsNotDropped) {
  const Value& x = x_;
  // Each formula has up to five numbers, of which one at a time has more axes than `x`.
  for (int raised = 0; raised < 5; ++raised) {
    const auto c = [&](int place, double number) {
      return reshape(scalar_like(number, x), filled(place == raised ? 5 : 0, 1));
    };
    const Value centred = x - reduce(ReduceKind::mean, x, {3});
    const Value variance = reduce(ReduceKind::mean, binary(BinaryKind::pow, centred, c(0, 2)), {3});
    const std::vector<Value> formulas{
        (x * c(0, 1) + c(1, 0)) / c(2, 1) - c(3, 0),
        x * c(0, 3) * c(1, 5),
        x * c(0, 3) / c(1, 3),
        x * c(0, 2) * (sigmoid(x) * c(1, 3)),
        x * c(0, 0.5) * (unary(UnaryKind::erf, x / c(1, std::numbers::sqrt2)) + c(2, 1)),
        x * (minimum(maximum(x + c(0, 3), c(1, 0)), c(2, 6)) / c(3, 6)),
        centred / sqrt(variance + c(1, 1e-5)),
        conv(x) * c(0, 2) + c(1, 3),
    };
    const Graph graph = optimize(Graph(formulas));
    for (size_t i = 0; i < formulas.size(); ++i) EXPECT_EQ(graph[graph.outputs()[i]].type(), formulas[i].type());
  }
}

TEST_F(Passes, APatternTriesBothOrdersAndForgetsFailedTries) {
  using namespace patterns;
  Capture x;
  Number c;
  EXPECT_FALSE(matches(x_ * sigmoid(-x_), x * sigmoid(x)));
  EXPECT_FALSE(matches(2 / x_, x / c));
  EXPECT_FALSE(matches(x_ * 2 + 3, x * c + c));
  EXPECT_FALSE(x || c);
  const Value y = sigmoid(x_) * Value(Binary{BinaryKind::add}, {scalar_like(2, x_), x_});
  ASSERT_TRUE(matches(y, (x + c) * sigmoid(x)));
  EXPECT_EQ(*x, x_);
  EXPECT_EQ(*c, 2);
}

}  // namespace
}  // namespace tercel
