#include "graph/graph.h"

#include "errors.h"
#include "graph/build.h"

namespace tercel {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Value floats(const Shape& shape) { return input(0, {DType::f32, shape}); }

std::string complaint(const Op& op, const std::vector<Value>& operands) {
  return message_of(ErrorCode::invalid_model, [&] { Value(op, operands); });
}

TEST(ShapeRules, GiveTheResultsType) {
  EXPECT_EQ(to_string(floats({2, 1, 3}) + floats({0, 1})), "f32[2,0,3]");
  EXPECT_EQ(to_string(less(floats({3}), floats({}))), "bool[3]");
  EXPECT_EQ(to_string(matmul(floats({7, 1, 2, 3}), floats({5, 3, 4}))), "f32[7,5,2,4]");
  EXPECT_EQ(to_string(gather(floats({2, 3, 4}), input(1, {DType::i32, {5, 6}}), -2)), "f32[2,5,6,4]");
  const Window window{.size = 3, .stride = 2, .before = 1};
  const std::vector<Value> filter{floats({1, 8, 5, 4}), floats({4, 2, 3, 3}), floats({4})};
  EXPECT_EQ(to_string(Value(Conv{window, window, 2}, filter)), "f32[1,4,2,4]");
  EXPECT_EQ(to_string(Value(ConvTranspose{window, window, 2}, filter)), "f32[1,16,10,4]");
}

TEST(ShapeRules, SayWhatWasExpectedAndWhatCame) {
  const Value x = floats({2, 3});
  const Value whole = input(1, {DType::i32, {2, 3}});
  EXPECT_EQ(complaint(MatMul{}, {x, x}), "cannot multiply f32[2,3] by f32[2,3]: inner sizes differ");
  EXPECT_EQ(complaint(Binary{}, {x, floats({2})}), "cannot broadcast [2,3] with [2]");
  EXPECT_EQ(complaint(Binary{}, {x, whole}), "expected one element type, got f32[2,3] and i32[2,3]");
  EXPECT_EQ(complaint(Binary{}, {x}), "expected 2 operands, got 1");
  EXPECT_EQ(complaint(Unary{UnaryKind::exp}, {whole}), "expected floats, got i32[2,3]");
  EXPECT_EQ(complaint(Reshape{{4}}, {x}), "cannot reshape f32[2,3] to [4]");
  EXPECT_EQ(complaint(Transpose{{1, 1}}, {x}), "[1,1] is not an order of the axes of f32[2,3]");
  EXPECT_EQ(complaint(Concat{0}, {x, floats({2, 4})}), "cannot concatenate f32[2,3] and f32[2,4] on axis 0");
  EXPECT_EQ(complaint(Softmax{2}, {x}), "f32[2,3] has no axis 2");
  EXPECT_EQ(complaint(TopK{1, 4}, {x}), "cannot take 4 elements from axis 1 of f32[2,3]");
  EXPECT_THAT(complaint(Slice{{0, 2}, {1, -2}, {2, 3}}, {x}), HasSubstr("reaches outside f32[2,3]"));
  EXPECT_THAT(complaint(Pool{ReduceKind::max, {.size = 3}}, {floats({1, 2, 2, 1})}), HasSubstr("does not fit"));
  EXPECT_THAT(complaint(Pool{ReduceKind::max, {.stride = 0}}, {floats({1, 2, 2, 1})}), HasSubstr("out of range"));
}

TEST(Value, FingerprintsFollowHowAValueIsMade) {
  const Value x = floats({2, 2});
  EXPECT_EQ((x * 2).fingerprint(), (floats({2, 2}) * 2).fingerprint());
  EXPECT_NE((x * 2).fingerprint(), (x * 3).fingerprint());
  EXPECT_NE(softmax(x, 0).fingerprint(), softmax(x, 1).fingerprint());
  EXPECT_NE(scalar(0, DType::f32).fingerprint(), scalar(0, DType::i32).fingerprint());
  EXPECT_NE(weight(Tensor()).fingerprint(), weight(Tensor()).fingerprint());
}

TEST(Value, KeepsTheFirstOriginThatItIsGiven) {
  const Value first = exp(floats({2}));
  first.attribute_to("first");
  const Value second = log(first) + 1;
  second.attribute_to("second");
  EXPECT_EQ(first.origin(), "first");
  EXPECT_EQ(second.operand(0).origin(), "second");
  EXPECT_EQ(second.operand(1).origin(), "");
}

TEST(Graph, NumbersOperandsFirstAndMergesEqualValues) {
  const Value x = floats({4});
  const std::vector outputs{exp(x) + exp(x), exp(x)};
  const Graph graph(outputs);
  ASSERT_EQ(graph.size(), 3);
  EXPECT_THAT(std::vector(graph.operands(2).begin(), graph.operands(2).end()), ElementsAre(1, 1));
  EXPECT_THAT(std::vector(graph.outputs().begin(), graph.outputs().end()), ElementsAre(2, 1));
  EXPECT_EQ(graph.uses(1), 3);
}

TEST(Graph, DumpsAValueALineWithConstantsAsLeaves) {
  const std::vector outputs{softmax(floats({1, 10}) * sqrt(scalar(2, DType::f32)), -1)};
  EXPECT_EQ(to_string(Graph(outputs)),
            "%0 = Input index=0 : f32[1,10]\n"
            "%1 = Constant : f32[]\n"
            "%2 = Binary(%0, %1) kind=mul : f32[1,10]\n"
            "%3 = Softmax(%2) axis=1 : f32[1,10]\n"
            "return %3\n");
}

TEST(Graph, AChainDeeperThanTheStackIsBuiltAndDestroyed) {
  constexpr int kDepth = 100'000;
  auto owner = std::make_shared<float>();
  const std::weak_ptr<float> watched = owner;
  {
    float* element = owner.get();
    Value chain = floats({}) + weight(Tensor::borrow(element, {}, std::move(owner)));
    for (int i = 0; i < kDepth; ++i) chain = chain * chain;
    chain.attribute_to("chain");
    EXPECT_EQ(Graph({&chain, 1}).size(), kDepth + 3);
    EXPECT_FALSE(watched.expired());
  }
  EXPECT_TRUE(watched.expired());
}

}  // namespace
}  // namespace tercel
