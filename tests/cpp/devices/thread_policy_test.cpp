#include "devices/cpu/thread_policy.h"

#include <gtest/gtest.h>

namespace tercel::cpu {
namespace {

/// The threads for the second of two runs, on a machine with eight cores.
int threads_after(double pause, double work) {
  ThreadPolicy policy;
  EXPECT_EQ(policy.threads_for(100, work, 8), 8);
  policy.note_end(101);
  return policy.threads_for(101 + pause, work, 8);
}

TEST(ThreadPolicy, RunsInARowTakeEveryThread) { EXPECT_EQ(threads_after(1e-3, 1e-3), 8); }

TEST(ThreadPolicy, ASmallRunAfterAPauseTakesOneThread) { EXPECT_EQ(threads_after(0.1, 10e-3), 1); }

TEST(ThreadPolicy, ALargerRunTakesEnoughToEndSoon) {
  EXPECT_EQ(threads_after(0.1, 40e-3), 3);
  EXPECT_EQ(threads_after(0.02, 12e-3), 3);
  EXPECT_EQ(threads_after(3600, 1), 8);
}

TEST(ThreadPolicy, StagesShareTheDeadlineOfTheirPause) {
  ThreadPolicy policy;
  policy.note_end(1);
  for (int stage = 0; stage < 7; ++stage) {
    EXPECT_EQ(policy.threads_for(2 + stage * 2e-3, 2e-3, 8), 1);
    policy.note_end(2 + (stage + 1) * 2e-3);
  }
  EXPECT_EQ(policy.threads_for(2.016, 2e-3, 8), 8);
}

}  // namespace
}  // namespace tercel::cpu
