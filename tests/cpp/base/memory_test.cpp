#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>

#include "base/error.h"
#include "base/memory_budget.h"
#include "base/processor.h"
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

TEST(Memory, TheTightestLimitAboveTheGroupCounts) {
  const std::filesystem::path root = std::filesystem::path(testing::TempDir()) / fmt::format("memory{}", getpid());
  const auto write = [&](const char* name, const char* text) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  };
  write("two", "0::/pod/box\n");
  write("pod/box/memory.max", "max\n");
  EXPECT_EQ(cgroup_memory(root / "two", root), std::nullopt);
  write("pod/memory.max", "1073741824\n");
  EXPECT_EQ(cgroup_memory(root / "two", root), 1 << 30);

  write("one", "5:memory:/docker/box\n4:cpu,cpuacct:/\n");
  write("memory/memory.limit_in_bytes", "9223372036854771712\n");
  write("memory/docker/box/memory.limit_in_bytes", "536870912\n");
  EXPECT_EQ(cgroup_memory(root / "one", root), 1 << 29);
  std::filesystem::remove_all(root);
}

}  // namespace
}  // namespace tercel
