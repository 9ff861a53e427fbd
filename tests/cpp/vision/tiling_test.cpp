#include "vision/tiling.h"

#include <gmock/gmock.h>

#include <random>

namespace tercel {
namespace {

TEST(Tiling, WeightsSumToOneAndSpareInnerBorders) {
  std::mt19937 random(1);
  const auto up_to = [&](int64_t most) { return static_cast<int64_t>(random() % (most + 1)); };
  for (int trial = 0; trial < 500; ++trial) {
    const int64_t stride = 1 << up_to(3), tile = stride * (2 + up_to(12)), overlap = up_to(tile / 2);
    const int64_t length = 1 + up_to(200), scale = 1 + up_to(2);
    SCOPED_TRACE(testing::Message() << length << " by " << tile << ", overlap " << overlap << ", stride " << stride);
    const Tiling tiling(length, tile, overlap, stride);
    std::vector<float> sums(length * scale);
    for (int64_t index = 0; index < tiling.count(); ++index) {
      const auto [start, first, weights] = tiling.weights(index, scale);
      const int64_t end = first + std::ssize(weights), margin = overlap / 4 * scale;
      ASSERT_EQ(tiling.start(index) % stride, 0);
      ASSERT_TRUE(index == 0 || weights.empty() || first >= start + margin);
      ASSERT_TRUE(index == tiling.count() - 1 || end <= start + tile * scale - margin);
      for (int64_t pixel = first; pixel < end; ++pixel) sums.at(pixel) += weights[pixel - first];
    }
    ASSERT_THAT(sums, testing::Each(testing::FloatNear(1, 1e-6)));
    ASSERT_LT(tiling.start(tiling.count() - 1) + tile, std::max(length, tile) + stride);
  }
}

}  // namespace
}  // namespace tercel
