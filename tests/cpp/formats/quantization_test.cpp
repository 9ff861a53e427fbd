#include "lowering/compose/quantization.h"

#include <gmock/gmock.h>

#include "base/elements.h"
#include "devices/cuda/plan/quantization.h"
#include "reference/reference.h"

namespace tercel::compose {
namespace {

bool computes_in_f32_only(const Value& output) {
  return std::ranges::all_of(Graph({&output, 1}).values(), [](const Value& x) { return x.dtype() == DType::f32; });
}

std::vector<float> result_for(const Value& output, const std::vector<float>& numbers) {
  const Tensor given = to_tensor(numbers);
  return to_vector<float>(reference::evaluate({&output, 1}, {&given, 1})[0]);
}

TEST(Quantization, AnExpandedRoundTripNeverLeavesF32) {
  const Value scale = scalar(0.5, DType::f32);
  const Value zero_point = scalar(3, DType::u8);
  const Value codes = quantize(input(0, {DType::f32, {4}}), scale, zero_point);
  const Value output = dequantize(transpose(reshape(codes, {2, 2}), {1, 0}), scale, zero_point);
  const Graph graph = cuda::expand_quantization(Graph({&output, 1}));
  const Value& expanded = graph[graph.outputs()[0]];
  EXPECT_TRUE(computes_in_f32_only(expanded));
  for (const Value& form : {output, expanded})
    EXPECT_THAT(result_for(form, {-9, 0.25, 0.75, 999}), testing::ElementsAre(-1.5, 1, 0, 126));
}

TEST(Quantization, AnOrdinaryCastStillTruncates) {
  const Value codes = cast(input(0, {DType::f32, {2}}), DType::u8);
  EXPECT_THAT(result_for(centered(codes, {}), {1.75, 300}), testing::ElementsAre(1, 255));
}

}  // namespace
}  // namespace tercel::compose
