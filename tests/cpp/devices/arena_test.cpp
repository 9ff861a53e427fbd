#include "devices/common/arena.h"

#include <gtest/gtest.h>

#include <random>
#include <string>

#include "devices/common/arena_layout.h"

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

TEST(Arena, AResultTakesTheSpentOperandsPlaceOnlyIfNothingReadsThatLater) {
  for (const bool is_read_later : {false, true}) {
    std::vector<BufferSlot> buffers(2, {BufferSlot::Kind::arena, 0, 100});
    std::vector<StepBuffers> steps{{.used = {0}}, {.used = {1, 0}, .spent = {0}}};
    if (is_read_later) steps.push_back({.used = {0}});
    EXPECT_EQ(lay_out_arena(steps, buffers, 64), is_read_later ? 256U : 128U);
    EXPECT_EQ(buffers[1].place, is_read_later ? 128U : 0U);
  }
}

TEST(Arena, ReservedBytesAndOtherKindsOfBufferAreLeftAlone) {
  std::vector<BufferSlot> buffers{{BufferSlot::Kind::arena, 0, 100}, {BufferSlot::Kind::input, 7, 100}};
  EXPECT_EQ(lay_out_arena({{.used = {0, 1}}}, buffers, 64, 4), 192U);
  EXPECT_EQ(buffers[0].place, 64U);
  EXPECT_EQ(buffers[1].place, 7U);
}

}  // namespace
}  // namespace tercel
