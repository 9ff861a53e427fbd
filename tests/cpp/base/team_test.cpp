#include "base/team.h"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <thread>

#include "base/error.h"
#include "base/float_mode.h"
#include "base/processor.h"
#include "errors.h"

namespace tercel {
namespace {

/// Returns once both tasks have been running at the same time.
void meet(Team& team) {
  std::atomic<int> arrived = 0;
  team.for_each(2, [&](int64_t /*task*/, int /*member*/) {
    for (++arrived; arrived < 2;) std::this_thread::yield();
  });
}

TEST(Threads, EachTaskRunsOnceAndNoMemberIsTwoThreads) {
  std::vector<std::jthread> callers(3);
  for (std::jthread& caller : callers) {
    caller = std::jthread([] {
      for (int count = 0; count < 300; ++count) {
        Team team(4);
        std::vector<int> runs(count);
        std::vector<int> by_member(team.size());
        team.for_each(count, [&](int64_t task, int member) { ++runs[task], ++by_member.at(member); }, 1 + count % 5);
        ASSERT_EQ(std::ranges::count(runs, 1), count);
      }
    });
  }
}

TEST(Threads, TeamsShareTheCores) {
  const Team all(1000);
  EXPECT_EQ(all.size(), usable_cores());
  EXPECT_EQ(Team(2).size(), 1);
}

TEST(Threads, AnErrorReachesTheCallerAndTheTeamGoesOn) {
  Team team(2);
  const auto failing = [&] {
    team.for_each(50, [](int64_t task, int /*member*/) { require(task != 40, "task {}", task); });
  };
  EXPECT_EQ(message_of(ErrorCode::invalid_model, failing), "task 40");
  std::atomic<int> runs = 0;
  team.for_each(50, [&](int64_t /*task*/, int /*member*/) { ++runs; });
  EXPECT_EQ(runs, 50);
}

TEST(Threads, IdleWorkersFallAsleepAndWakeAgain) {
  if (usable_cores() < 2) GTEST_SKIP() << "there is only one core";
  const auto worker_sleeps = [] {
    for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
      std::string id, name, state;
      std::ifstream(task.path() / "stat") >> id >> name >> state;
      if (name == "(tercel)" && state != "S") return false;
    }
    return true;
  };
  for (int round = 0; round < 2; ++round) {
    {
      Team team(2);
      meet(team);
    }
    for (int tries = 0; !worker_sleeps(); ++tries) {
      ASSERT_LT(tries, 10'000);
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }
}

TEST(Threads, WorkersLeaveSignalsToTheProgram) {
  if (usable_cores() < 2) GTEST_SKIP() << "there is only one core";
  Team team(2);
  std::atomic<int> arrived = 0;
  team.for_each(2, [&](int64_t /*task*/, int member) {
    for (++arrived; arrived < 2;) std::this_thread::yield();
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
    EXPECT_EQ(sigismember(&blocked, SIGTERM), member);
  });
}

TEST(Fork, AChildGetsWorkersOfItsOwn) {
  if (usable_cores() < 2) GTEST_SKIP() << "there is only one core";
  const auto use_pool = [] {
    Team team(2);
    meet(team);
  };
  use_pool();
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    use_pool();
    _exit(0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(Processor, FlushingDenormalsEndsWithItsScope) {
  volatile float smallest = std::numeric_limits<float>::min();
  volatile float half = 0;
  {
    const FlushDenormals flush;
    half = smallest / 2;
  }
  EXPECT_EQ(static_cast<float>(half), 0);
  EXPECT_GT(smallest / 2, 0);
}

}  // namespace
}  // namespace tercel
