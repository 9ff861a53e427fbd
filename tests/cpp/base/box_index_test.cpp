#include "base/box_index.h"

#include <gmock/gmock.h>

#include <cmath>
#include <random>

namespace tercel {
namespace {

using Bounds = BoxIndex::Bounds;

std::vector<int> visits(const BoxIndex& index, const Bounds& bounds, size_t count) {
  std::vector<int> all(count);
  EXPECT_FALSE(index.any_near(bounds, [&](int64_t id) { return ++all[id] < 0; }));
  return all;
}

TEST(BoxIndex, FindsEachBoxThatTouchesOnce) {
  std::mt19937 random;
  const auto uniform = [&](double low, double high) { return std::uniform_real_distribution(low, high)(random); };
  for (const double scale : {1e-3, 1.0, 1e20}) {
    std::vector<Bounds> boxes;
    BoxIndex index;
    for (int id = 0; id < 1500; ++id) {
      const double x = scale * std::round(uniform(-300, 300)), y = scale * std::round(uniform(-300, 300));
      const auto side = [&] { return scale * std::floor(std::exp2(uniform(-1, id % 50 == 0 ? 9 : 4))); };
      const Bounds box = id % 400 == 99 ? Bounds{-INFINITY, y, x, INFINITY} : Bounds{x, y, x + side(), y + side()};
      const std::vector<int> seen = visits(index, box, boxes.size());
      for (size_t other = 0; other < boxes.size(); ++other) {
        const Bounds& b = boxes[other];
        const bool touches = b.x0 <= box.x1 && box.x0 <= b.x1 && b.y0 <= box.y1 && box.y0 <= b.y1;
        ASSERT_EQ(seen[other], touches ? 1 : 0) << id << " and " << other;
      }
      index.add(boxes.emplace_back(box), id);
    }
  }
}

}  // namespace
}  // namespace tercel
