#include <gmock/gmock.h>

#include <numbers>

#include "graph/build.h"
#include "passes/optimize.h"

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

}  // namespace
}  // namespace tercel
