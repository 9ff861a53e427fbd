#include "media/clips.h"

namespace tercel::media {
namespace {

using MediaWriter = InAFolder;

TEST_F(MediaWriter, PlacesFramesAtItsRate) {
  write_clip("new/folder/v.mp4", 4, {.frame_rate = 30000.0 / 1001});
  const std::vector<SourceFrame> frames = frames_of(Reader("new/folder/v.mp4"));
  ASSERT_EQ(frames.size(), 4);
  EXPECT_DOUBLE_EQ(frames[3].time, 3 * 1001 / 30000.0);
}

TEST_F(MediaWriter, JoinsTheFramesOfSeveralSourcesAtItsRate) {
  write_clip("v.mp4", 2);
  Writer writer("joined.mp4", {.frame_rate = 2});
  for (int copy = 0; copy < 2; ++copy) {
    for (const SourceFrame& frame : Reader("v.mp4")) writer.write(frame);
  }
  writer.finish();
  EXPECT_DOUBLE_EQ(frames_of(Reader("joined.mp4")).at(3).time, 1.5);
}

TEST_F(MediaWriter, NeverTagsAFrameWithTheColorsOfAnother) {
  const FrameDescription wide{.primaries = ColorPrimaries::display_p3};
  Writer photos("photos.mp4", {.frame_rate = 1});
  photos.write(flat(100).described(wide));
  photos.write(flat(100));
  photos.finish();
  EXPECT_EQ(Reader("photos.mp4").read().value().description().primaries, ColorPrimaries::bt709);

  Writer video("v.mp4", {.frame_rate = 1});
  video.write(flat(100).converted(PixelFormat::i420).described(wide));
  EXPECT_THAT([&] { video.write(flat(100)); }, fails_with(ErrorCode::invalid_argument, "v.mp4: the first frame had"));
}

TEST_F(MediaWriter, KeepsTheTimesOfItsSourceAndOutlivesIt) {
  write_clip("v.mp4", 10);
  Reader reader("v.mp4", {.every = 4});
  Writer writer("copy.mkv", reader);
  for (const SourceFrame& frame : frames_of(std::move(reader))) writer.write(flat(200, 32, 32), frame);
  writer.finish();
  const std::vector<SourceFrame> frames = frames_of(Reader("copy.mkv"));
  ASSERT_EQ(frames.size(), 3);
  EXPECT_DOUBLE_EQ(frames[2].time, 0.32);
  EXPECT_EQ(frames[2].width(), 32);
}

TEST_F(MediaWriter, TakesEveryPixelFormat) {
  for (int number = 0; number <= static_cast<int>(PixelFormat::rgba16); ++number) {
    const auto format = static_cast<PixelFormat>(number);
    Writer writer("v.mp4", {.frame_rate = 25});
    writer.write(flat(120).converted(format));
    writer.finish();
    EXPECT_NEAR(level_of(Reader("v.mp4").read().value()), 120, 2) << to_string(format);
  }
}

TEST_F(MediaWriter, OnlyAFinishedFileReplacesAnOlderOne) {
  std::ofstream("v.mp4") << "older";
  Writer("v.mp4", {.frame_rate = 25}).write(flat(0));
  Writer part("v.mp4", {.frame_rate = 25});
  part.write(flat(0));
  EXPECT_EQ(part.finish_early(), "v-partial.mp4");
  EXPECT_EQ(content_of("v.mp4"), "older");
  EXPECT_EQ(std::ranges::distance(std::filesystem::directory_iterator(".")), 2);
}

TEST_F(MediaWriter, AFailureGivesUpTheFile) {
  Writer writer("p.png");
  writer.write(flat(0));
  EXPECT_THAT([&] { writer.write(flat(0)); }, fails_with(ErrorCode::invalid_argument, "p.png: a picture cannot hold"));
  EXPECT_THAT([&] { writer.finish(); }, fails_with(ErrorCode::invalid_argument, "p.png: the writer has finished or"));
  EXPECT_FALSE(std::filesystem::exists("p.png"));
}

TEST_F(MediaWriter, RefusesWrongCalls) {
  const auto refused = [](const std::string& start) { return fails_with(ErrorCode::invalid_argument, start); };
  EXPECT_THAT([] { Writer("v.mp4"); }, refused("v.mp4: a video needs a frame rate"));
  EXPECT_THAT([] { Writer("v.txt"); }, refused("v.txt: expected a name"));
  EXPECT_THAT([] { Writer("p.jpg", {.quality = 0}); }, refused("p.jpg: expected a quality"));
  EXPECT_THAT([] { Writer("v.mp4", {.codec = "aac", .frame_rate = 1}); }, refused("v.mp4: there is no video encoder"));
  EXPECT_THAT([] { Writer("rtmp://a:secret@host/v.flv"); }, refused("rtmp://a:***@host/v.flv: the output is a file"));
  EXPECT_THAT([] { Writer("p.png").write(Frame()); }, refused("p.png: expected a frame"));
  EXPECT_THAT([] { Writer("p.png").finish(); }, refused("p.png: there is no frame"));
}

}  // namespace
}  // namespace tercel::media
