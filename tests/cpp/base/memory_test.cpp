#include <gtest/gtest.h>

#include "base/error.h"
#include "base/memory_budget.h"
#include "tercel/buffer.h"

namespace tercel {
namespace {

TEST(Memory, BuffersCountUntilTheirLastCopyGoes) {
  const MemoryLimit limit(1000);
  Buffer first = Buffer::allocate(600);
  Buffer copy = first;
  first = {};
  EXPECT_THROW(Buffer::allocate(401), Error);
  EXPECT_THROW(require_room(101, 4), Error);
  EXPECT_THROW(require_room(INT64_MAX, 4), Error);
  require_room(100, 4);
  EXPECT_EQ(Buffer::allocate(400).size(), 400);
  copy = {};
  EXPECT_EQ(Buffer::allocate(1000).size(), 1000);
}

TEST(Memory, TheInnermostLimitCountsAndBuffersMayOutliveIt) {
  const MemoryLimit outer(100);
  Buffer kept;
  {
    const MemoryLimit inner(1000);
    kept = Buffer::allocate(1000);
  }
  EXPECT_THROW(Buffer::allocate(101), Error);
  kept = {};
  EXPECT_EQ(MemoryBudget::current()->room(), 100);
}

TEST(Memory, ALimitOfNothingLeavesTheOuterOne) {
  const MemoryLimit outer(100);
  const MemoryLimit inner(0);
  EXPECT_THROW(Buffer::allocate(101), Error);
}

}  // namespace
}  // namespace tercel
