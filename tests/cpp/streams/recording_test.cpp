#include "streams/recording.h"

#include <gtest/gtest.h>

#include <string>

namespace tercel::streams {
namespace {

TEST(CutDetector, OnlyWhatFollowsTellsDamageFromACut) {
  CutDetector detector;
  const auto first = std::make_shared<int>(), second = std::make_shared<int>();
  EXPECT_TRUE(detector.pass(first, true).empty());
  EXPECT_TRUE(detector.fault());
  EXPECT_EQ(detector.pass(second, false), (std::vector<CutDetector::Content>{first, second}));
  EXPECT_FALSE(detector.fault());
}

TEST(CutDetector, MatroskaStatesItsSizeUnlessItWasRecordedLive) {
  const auto is_cut = [](const std::string& segment_size, std::uint64_t size) {
    const std::string head = "\x1A\x45\xDF\xA3\x82--\x18\x53\x80\x67" + segment_size + std::string(16, '-');
    CutDetector detector;
    detector.compare_size(std::as_bytes(std::span(head)), size);
    return detector.fault().has_value();
  };
  EXPECT_FALSE(is_cut("\x41\x01", 13 + 257));
  EXPECT_TRUE(is_cut("\x41\x01", 13 + 256));
  EXPECT_FALSE(is_cut("\x7F\xFF", 20));
}

TEST(DamageTracker, DamageLastsUntilAKeyframeUnlessNothingBuildsOnIt) {
  DamageTracker tracker;
  tracker.lose_frame();
  EXPECT_FALSE(tracker.accept('I', false));
  EXPECT_TRUE(tracker.accept('B', true));
  EXPECT_FALSE(tracker.accept('P', false));
  EXPECT_TRUE(tracker.accept('P', true));
  EXPECT_TRUE(tracker.accept('P', false));
  EXPECT_FALSE(tracker.accept('I', false));
  tracker.lose_frame();
  EXPECT_TRUE(tracker.ends_in_loss());
  EXPECT_TRUE(tracker.accept('I', false));
  EXPECT_FALSE(tracker.ends_in_loss());
  EXPECT_EQ(tracker.damaged_frames(), 3);
}

}  // namespace
}  // namespace tercel::streams
