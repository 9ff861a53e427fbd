#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "streams/encoding.h"
#include "streams/pixel_formats.h"

namespace tercel::streams {
namespace {

using testing::Contains;
using testing::Key;
using testing::Not;
using testing::Pair;

const LibavFormat kLibavRgb{.name = "rgb24", .components = 3, .depth = 8, .rgb = true};
const LibavFormat kLibavRgba{.name = "rgba", .components = 4, .depth = 8, .rgb = true, .alpha = true};
const LibavFormat kLibavGrey16{"gray16le", 1, 16};

TEST(PixelFormats, AConversionKeepsDepthAlphaAndChroma) {
  for (const auto& [format, readable] : std::initializer_list<std::pair<LibavFormat, std::string_view>>{
           {{"yuvj420p", 3, 8, 1, 1}, "yuvj420p"},
           {{"nv21", 3, 8, 1, 1}, "yuv420p"},
           {{"uyvy422", 3, 8, 1, 0}, "yuv422p"},
           {{"yuv440p", 3, 8, 0, 1}, "yuv444p"},
           {{"yuv420p9le", 3, 9, 1, 1}, "yuv420p10le"},
           {{"yuv420p12le", 3, 12, 1, 1}, "yuv444p16le"},
           {{"yuva420p", 4, 8, 1, 1, false, true}, "rgba"},
           {{"yuva444p12le", 4, 12, 0, 0, false, true}, "rgba64le"},
           {{"gbrp10le", 3, 10, 0, 0, true}, "rgb48le"},
           {{"xyz12le", 3, 12}, "rgb48le"},
           {{"gray12le", 1, 12}, "gray16le"},
           {{"pal8", 1, 8, 0, 0, false, false, true}, "rgba"},
       }) {
    EXPECT_EQ(readable_format(format), readable);
    EXPECT_TRUE(frame_format_of(readable)) << readable;
  }
}

TEST(PixelFormats, SixteenBitsHaveARangeOnlyIfTheyAreTaggedForDisplay) {
  EXPECT_FALSE(description_of(kLibavGrey16, {}).range);
  EXPECT_EQ(description_of(kLibavGrey16, {.transfer = 1}).range, (SampleRange{0, 65535}));
  EXPECT_EQ(description_of({"gray12le", 1, 12}, {}).range, (SampleRange{0, 65535}));
}

TEST(PixelFormats, ASourcesTagsAreKeptOnlyWhereTheyStillHold) {
  const Frame standard = Frame::allocate(PixelFormat::i420, 2, 2);
  const FrameTags pal = tags_of(standard, {.matrix = 6, .primaries = 5, .transfer = 6});
  EXPECT_EQ(std::tuple(pal.matrix, pal.primaries, pal.transfer), std::tuple(6, 5, 6));
  const FrameTags hlg{.matrix = 9, .primaries = 9, .transfer = 18};
  const FrameTags mapped = tags_of(standard, hlg);
  EXPECT_EQ(std::tuple(mapped.matrix, mapped.primaries, mapped.transfer), std::tuple(5, 1, 1));
  const FrameTags kept = tags_of(standard.described(description_of({"yuv420p", 3, 8, 1, 1}, hlg)));
  EXPECT_EQ(std::tuple(kept.primaries, kept.transfer), std::tuple(9, 18));
}

TEST(Encoding, TheFormatKeepsWhatTheCodecCanAndPlayersTake) {
  const LibavEncoder x264{"libx264", "h264", true, {"yuv420p", "yuv444p", "yuv420p10le", "gray"}};
  EXPECT_EQ(encoded_format(x264, kLibavRgb, 4, 4), "yuv420p");
  EXPECT_EQ(encoded_format(x264, {"yuv420p", 3, 8, 1, 1}, 5, 4), "yuv444p");
  EXPECT_EQ(encoded_format(x264, kLibavGrey16, 4, 4), "yuv420p10le");
  EXPECT_EQ(encoded_format({"libvpx-vp9", "vp9", true, {"yuv420p", "yuva420p"}}, kLibavRgba, 4, 4), "yuva420p");
  const LibavEncoder ffv1{"ffv1", "ffv1", false, {"yuv420p", "gray16le", "bgra"}};
  EXPECT_EQ(encoded_format(ffv1, kLibavGrey16, 4, 4), "gray16le");
  EXPECT_EQ(encoded_format(ffv1, kLibavRgba, 4, 4), std::nullopt);
}

TEST(Encoding, ABitRateTakesThePlaceOfTheQuality) {
  const LibavEncoder x264{"libx264", "h264"};
  EXPECT_THAT(encoder_options(x264, kDefaultQuality, false), Contains(Pair("crf", "19")));
  EXPECT_THAT(encoder_options(x264, kDefaultQuality, false, std::vector<std::string>{"b=1M"}),
              Not(Contains(Key("crf"))));
}

}  // namespace
}  // namespace tercel::streams
