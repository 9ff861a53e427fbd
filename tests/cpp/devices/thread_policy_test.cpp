#include "devices/cpu/thread_policy.h"

#include <gtest/gtest.h>

namespace tercel::cpu {
namespace {

/// The threads for the second of two runs, on a machine with eight cores.
int threads_after(double pause, double work) {
  Pace pace;
  EXPECT_EQ(pace.threads_for(100, work, 8), 8);
  pace.note_end(101);
  return pace.threads_for(101 + pause, work, 8);
}

TEST(Pace, RunsInARowTakeEveryThread) { EXPECT_EQ(threads_after(1e-3, 1e-3), 8); }

TEST(Pace, ASmallRunAfterAPauseTakesOneThread) { EXPECT_EQ(threads_after(0.1, 10e-3), 1); }

TEST(Pace, ALargerRunTakesEnoughToEndSoon) {
  EXPECT_EQ(threads_after(0.1, 40e-3), 3);
  EXPECT_EQ(threads_after(0.02, 12e-3), 3);
  EXPECT_EQ(threads_after(3600, 1), 8);
}

TEST(Pace, StagesShareTheLeisureOfTheirPause) {
  Pace pace;
  pace.note_end(1);
  for (int stage = 0; stage < 7; ++stage) {
    EXPECT_EQ(pace.threads_for(2 + stage * 2e-3, 2e-3, 8), 1);
    pace.note_end(2 + (stage + 1) * 2e-3);
  }
  EXPECT_EQ(pace.threads_for(2.016, 2e-3, 8), 8);
}

}  // namespace
}  // namespace tercel::cpu
