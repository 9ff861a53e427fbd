#include "tercel/tracker.h"

#include <gmock/gmock.h>

#include <random>
#include <set>

#include "tercel/error.h"
#include "vision/tracking/assignment.h"

namespace tercel {
namespace {

using testing::ElementsAre;

Detection square(double x, double y = 0, float score = 0.9F, int class_id = 0) {
  const auto left = static_cast<float>(x), top = static_cast<float>(y);
  return {{left, top, left + 100, top + 100}, score, class_id};
}

std::vector<int64_t> ids(Tracker& tracker, double time, const std::vector<Detection>& found) {
  return tracker.update(found, time);
}

double best_gain(std::span<const std::vector<Option>> rows, unsigned taken) {
  if (rows.empty()) return 0;
  double best = best_gain(rows.subspan(1), taken);
  for (const auto& [column, gain] : rows.front()) {
    if (!(taken >> column & 1)) best = std::max(best, gain + best_gain(rows.subspan(1), taken | 1U << column));
  }
  return best;
}

TEST(Assignment, GainsAsMuchAsTheBestOfAllWays) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 2000; ++trial) {
    const int columns = static_cast<int>(random() % 6);
    std::vector<std::vector<Option>> rows(random() % 7);
    for (auto& row : rows) {
      for (int column = 0; column < columns; ++column) {
        if (random() % 3 != 0) row.push_back({column, static_cast<double>(1 + random() % 10) / 10});
      }
    }
    const std::vector<int> chosen = assign(rows, columns);
    double gain = 0;
    std::set<int> taken;
    for (size_t row = 0; row < rows.size(); ++row) {
      if (chosen[row] == kUnassigned) continue;
      const auto option = std::ranges::find(rows[row], chosen[row], &Option::column);
      ASSERT_NE(option, rows[row].end()) << trial;
      ASSERT_TRUE(taken.insert(chosen[row]).second) << trial;
      gain += option->gain;
    }
    ASSERT_NEAR(gain, best_gain(rows, 0), 1e-9) << trial;
  }
}

TEST(Tracker, ObjectsKeepTheirIdsAsTheyCross) {
  for (const double fps : {5.0, 25.0}) {
    Tracker tracker;
    for (int frame = 0; frame < 4 * fps; ++frame) {
      const double time = frame / fps;
      ASSERT_THAT(ids(tracker, time, {square(150 * time), square(600 - 150 * time, 10)}), ElementsAre(1, 2)) << time;
    }
  }
}

TEST(Tracker, AFastObjectIsFollowedAtAFewFramesASecond) {
  Tracker tracker;
  for (int frame = 0; frame < 10; ++frame)
    ASSERT_THAT(ids(tracker, frame * 0.2, {square(110 * frame)}), ElementsAre(1));
}

TEST(Tracker, AWeakBoxContinuesATrackButBeginsNone) {
  Tracker tracker;
  EXPECT_THAT(ids(tracker, 0, {square(0), square(500, 0, 0.3F)}), ElementsAre(1, 0));
  EXPECT_THAT(ids(tracker, 0.04, {square(2, 0, 0.3F), square(500, 0, 0.3F)}), ElementsAre(1, 0));
  EXPECT_THAT(ids(tracker, 0.08, {square(4, 0, 0.3F), square(14)}), ElementsAre(0, 1));
}

TEST(Tracker, AHiddenObjectIsRememberedForAWhile) {
  for (const auto& [hidden_frames, id] : {std::pair(20, 1), std::pair(30, 2)}) {
    Tracker tracker;
    int frame = 0;
    for (; frame < 10; ++frame) ids(tracker, frame * 0.04, {square(8 * frame)});
    for (; frame < 10 + hidden_frames; ++frame) ids(tracker, frame * 0.04, {});
    EXPECT_THAT(ids(tracker, frame * 0.04, {square(8 * frame)}), ElementsAre(id));
  }
}

TEST(Tracker, FramesMayBeFurtherApartThanTheMemory) {
  Tracker tracker;
  for (int frame = 0; frame < 4; ++frame) EXPECT_THAT(ids(tracker, frame * 10, {square(frame)}), ElementsAre(1));
}

TEST(Tracker, TheClassDecidesOnlyBetweenBoxesThatFit) {
  Tracker tracker;
  ids(tracker, 0, {square(0, 0, 0.9F, 0), square(10, 0, 0.9F, 1)});
  EXPECT_THAT(ids(tracker, 0.04, {square(0, 0, 0.9F, 1), square(10, 0, 0.9F, 0)}), ElementsAre(2, 1));
  tracker.reset();
  ids(tracker, 0, {square(0, 0, 0.9F, 0)});
  EXPECT_THAT(ids(tracker, 0.04, {square(0, 0, 0.9F, 7)}), ElementsAre(3));
}

TEST(Tracker, AJumpInTimeEndsEveryTrack) {
  for (const double later : {-5.0, 60.0}) {
    Tracker tracker;
    for (const double time : {0.0, 0.04}) ids(tracker, time, {square(0)});
    EXPECT_THAT(ids(tracker, later, {square(0)}), ElementsAre(2));
  }
}

TEST(Tracker, NonsenseHarmsNoOtherObject) {
  Tracker tracker;
  for (const double time : {0.0, 0.04, 0.08})
    EXPECT_EQ(ids(tracker, time, {square(0), square(NAN), square(INFINITY), {{5, 5, 5, 5}, 1}}).front(), 1);
  EXPECT_THROW(ids(tracker, NAN, {}), Error);
  EXPECT_THROW(Tracker({.memory = -1}), Error);
}

}  // namespace
}  // namespace tercel
