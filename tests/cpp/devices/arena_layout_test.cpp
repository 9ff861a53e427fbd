#include "device/arena_layout.h"

#include <gtest/gtest.h>

#include <random>
#include <string>

namespace tercel {
namespace {

TEST(ArenaLayout, EachBufferTakesTheLowestGapThatItFits) {
  std::mt19937 random(0);
  ArenaLayout layout(1);
  std::string bytes(1000, ' ');
  std::vector<std::pair<size_t, size_t>> buffers;
  for (int step = 0; step < 5000; ++step) {
    if (random() % 40 >= buffers.size()) {
      const size_t size = 1 + random() % 9;
      const size_t start = layout.take(size);
      ASSERT_EQ(start, bytes.find(std::string(size, ' '))) << "step " << step;
      bytes.replace(start, size, size, '#');
      buffers.emplace_back(start, size);
    } else {
      std::swap(buffers[random() % buffers.size()], buffers.back());
      const auto [start, size] = buffers.back();
      buffers.pop_back();
      for (int twice = 0; twice < 2; ++twice) layout.give_back(start);
      bytes.replace(start, size, size, ' ');
    }
  }
}

}  // namespace
}  // namespace tercel
