#include "base/processor.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>
#include <string>

namespace tercel {
namespace {

class ControlGroup : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(root_); }

  void write(const char* name, const char* text) const {
    std::filesystem::create_directories((root_ / name).parent_path());
    std::ofstream(root_ / name) << text;
  }

  std::filesystem::path root_ = testing::TempDir() + "cgroup" + std::to_string(getpid());
};

TEST_F(ControlGroup, TheTightestQuotaAboveItCounts) {
  write("two", "0::/pod/box\n");
  write("pod/box/cpu.max", "max 100000\n");
  EXPECT_EQ(cgroup_quota(root_ / "two", root_), std::nullopt);
  write("pod/cpu.max", "250000 100000\n");
  EXPECT_EQ(cgroup_quota(root_ / "two", root_), 2.5);

  write("one", "5:cpuset:/\n4:cpu,cpuacct:/docker/unseen\n");
  write("cpu,cpuacct/cpu.cfs_quota_us", "150000\n");
  write("cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(cgroup_quota(root_ / "one", root_), 1.5);
}

using Topology = ControlGroup;

TEST_F(Topology, ThreadsOfOneCoreCountOnce) {
  write("cpu0/topology/thread_siblings_list", "0,4\n");
  write("cpu4/topology/thread_siblings_list", "0,4\n");
  write("cpu2/topology/thread_siblings_list", "2-3\n");
  write("cpu3/topology/thread_siblings_list", "2-3\n");
  EXPECT_EQ(count_cores(std::array{0, 2, 3, 4}, root_), 2);
  EXPECT_EQ(count_cores(std::array{3, 4}, root_), 2);
  EXPECT_EQ(count_cores(std::array{0, 4, 8, 9}, root_), 3) << "those that say nothing count each";
}

TEST_F(ControlGroup, TheTightestMemoryLimitAboveItCounts) {
  write("two", "0::/pod/box\n");
  write("pod/box/memory.max", "max\n");
  EXPECT_EQ(cgroup_memory(root_ / "two", root_), std::nullopt);
  write("pod/memory.max", "1073741824\n");
  EXPECT_EQ(cgroup_memory(root_ / "two", root_), 1 << 30);

  write("one", "5:memory:/docker/box\n4:cpu,cpuacct:/\n");
  write("memory/memory.limit_in_bytes", "9223372036854771712\n");
  write("memory/docker/box/memory.limit_in_bytes", "536870912\n");
  EXPECT_EQ(cgroup_memory(root_ / "one", root_), 1 << 29);
}

}  // namespace
}  // namespace tercel
