// Depth, range and alpha.

#include <numeric>

#include "errors.h"
#include "frames/pixels.h"
#include "runtime/toy_network.h"
#include "tercel/draw.h"
#include "tercel/filter.h"

namespace tercel {
namespace {

constexpr FrameDescription kWithAlpha{.alpha = Alpha::straight};

std::string refusal_of(const Frame& frame) {
  return message_of(ErrorCode::invalid_argument, [&] { seen(frame); });
}

Filter unchanging_filter(std::map<std::string, std::string> settings = {}) {
  const std::string graph = toy::graph({{"x", toy::f32, {{1, 3, 32, 32}}}}, {{"Identity", {"x"}, {"y"}}}, {{"y"}});
  return {toy::network(graph), {}, {.settings = std::move(settings), .preset = "0..1"}};
}

TEST(Depth, EverySampleOf16BitsReachesTheTensorAndComesBack) {
  Words all(65536);
  std::iota(all.begin(), all.end(), 0);
  const Frame frame = Frame::from_pixels(to_tensor(all, {256, 256, 1}));
  std::vector<float> levels;
  for (const int sample : all) levels.push_back(static_cast<float>(sample) / 257);
  EXPECT_THAT(seen_in_grey(frame), AreNear(levels, 1e-4F));
  const Frame filtered = unchanging_filter()(frame);
  ASSERT_EQ(filtered.format(), PixelFormat::grey16);
  EXPECT_EQ(std::memcmp(filtered.row(0, 0), all.data(), 2 * all.size()), 0);
}

TEST(Depth, TenBitsOfVideoStayApart) {
  Words luma(877);
  std::iota(luma.begin(), luma.end(), 64);
  const Words chroma(439, 512);
  const Frame frame(PixelFormat::i010, 877, 1, {{luma.data(), 0}, {chroma.data(), 0}, {chroma.data(), 0}});
  std::vector<float> levels;
  for (const int sample : luma) levels.push_back(static_cast<float>(sample - 64) * 255 / 876);
  EXPECT_THAT(seen_in_grey(frame), AreNear(levels, 1e-3F));
  EXPECT_EQ(first_row<std::uint16_t>(unchanging_filter()(frame)), luma);
}

TEST(SampleRange, IsAskedForWhereSamplesFillLittleOfTheirType) {
  for (const Words& samples : {Words{3, 4095}, Words{3, 16383}, Words{7801, 8310}, Words{29301, 31000}, Words{0, 1}}) {
    EXPECT_THAT(refusal_of(row_of(samples)),
                testing::ContainsRegex(fmt::format("from {} to {}.*sample-range", samples[0], samples[1])));
  }
  EXPECT_THAT(refusal_of(row_of(Words{0, 16, 4080})), testing::HasSubstr("from 0 to 4080"));
  EXPECT_THAT(refusal_of(row_of(std::vector<float>{-40, 1200.5})), testing::HasSubstr("from -40 to 1200.5"));
  EXPECT_THAT(refusal_of(row_of(std::vector<float>{0.001F, 0.002F})), testing::HasSubstr("sample-range"));
  EXPECT_THAT(refusal_of(row_of(std::vector<std::int16_t>{-1000, 3000})), testing::HasSubstr("from -1000 to 3000"));
  EXPECT_THAT(refusal_of(row_of(Words{1, 2, 3, 65535, 4, 5, 4095, 65535}, 4, kWithAlpha)),
              testing::HasSubstr("1 to 4095"));
}

TEST(SampleRange, IsNotAskedForWhereItIsPlain) {
  EXPECT_THAT(seen_in_grey(row_of(Words{0, 20 * 257})), AreNear({0, 20}, 1e-4F));
  EXPECT_THAT(seen_in_grey(row_of(Words{16, 4112})), AreNear({0.0623F, 16}, 1e-4F));
  EXPECT_THAT(seen_in_grey(row_of(Words{515, 515})), AreNear({2.004F, 2.004F}, 1e-3F));
  EXPECT_THAT(seen_in_grey(row_of(Words{0, 819, 4095}, 1, {.range = {{0, 4095}}})), AreNear({0, 51, 255}, 1e-4F));
  EXPECT_THAT(seen_in_grey(row_of(Bytes{0, 3, 15}, 1, {.range = {{0, 15}}})), AreNear({0, 51, 255}, 1e-4F));
  EXPECT_THAT(seen_in_grey(row_of(std::vector<double>{0, 0.2, 1.1, NAN})), AreNear({0, 51, 255, 0}, 1e-4F));
  // The dark part of an ordinary picture.
  EXPECT_THAT(seen_in_grey({row_of(Words{1, 258, 60000}), {0, 0, 2, 1}}), AreNear({0.004F, 1.004F}, 1e-3F));
}

TEST(SampleRange, CanBeGivenOrStretched) {
  const Frame counts = row_of(Words{7801, 7903, 8311});
  EXPECT_THAT(seen_in_grey(counts, {.stretch_samples = true}), AreNear({0, 51, 255}, 1e-3F));
  EXPECT_THAT(seen_in_grey({counts, {1, 0, 1, 1}}, {.stretch_samples = true}), AreNear({51}, 1e-3F));
  EXPECT_THAT(seen_in_grey(counts, {.sample_range = {7900, 8155}}), AreNear({0, 3, 255}, 1e-3F));
  EXPECT_THAT(seen_in_grey(counts, {.sample_range = {8311, 7801}}), AreNear({255, 204, 0}, 1e-3F));
  EXPECT_THAT(seen_in_grey(row_of(std::vector<float>{-5, NAN, 5, INFINITY}), {.stretch_samples = true}),
              AreNear({0, 0, 255, 255}, 1e-3F));
  EXPECT_THAT(seen_in_grey(row_of(Bytes{7, 9}), {.stretch_samples = true}), AreNear({7, 9}, 0));

  const FrameRegion both[]{counts, row_of(Words{1, 3, 11})};
  const Tensor batch = Preprocess{.divisor = 1, .channels = Channels::grey, .stretch_samples = true}(both);
  EXPECT_THAT(to_vector<float>(batch), AreNear({0, 51, 255, 0, 51, 255}, 1e-3F));
}

TEST(SampleRange, CountsStayCountsThroughAFilterAndAreStretchedToBeSeen) {
  const Words samples{7801, 7903, 8311};
  const Frame filtered = unchanging_filter({{"sample-range", "stretch"}})(row_of(samples));
  EXPECT_EQ(first_row<std::uint16_t>(filtered), samples);
  EXPECT_EQ(first_row<std::uint16_t>(filtered.converted(PixelFormat::grey16)), samples);
  EXPECT_EQ(first_row<std::uint8_t>(filtered.converted(PixelFormat::grey)), (Bytes{0, 51, 255}));
  const Frame stated = row_of(Words{0, 819, 4095}, 1, {.range = {{0, 4095}}});
  EXPECT_EQ(first_row<std::uint16_t>(stated.converted(PixelFormat::grey16)), (Words{0, 13107, 65535}));
}

TEST(Alpha, ShowsTheBackground) {
  const Bytes pixels{10, 20, 30, 255, 10, 20, 30, 0, 0, 100, 200, 51};
  const std::vector<float> over_white{10, 20, 30, 255, 255, 255, 204, 224, 244};
  EXPECT_EQ(seen(row_of(pixels, 4, kWithAlpha)), over_white);
  EXPECT_EQ(seen(row_of(pixels, 4, kWithAlpha).converted(PixelFormat::bgr)), over_white);
  EXPECT_THAT(seen(row_of(pixels, 4, kWithAlpha).converted(PixelFormat::rgba16)), AreNear(over_white, 1e-3F));
  EXPECT_THAT(seen(row_of(pixels, 4, kWithAlpha), {.channels = Channels::bgr, .background = {5, 0, 0}}),
              AreNear({30, 20, 10, 0, 0, 5, 40, 20, 4}, 0));
  EXPECT_THAT(seen(row_of(pixels, 4)), AreNear({10, 20, 30, 10, 20, 30, 0, 100, 200}, 0));
  EXPECT_THAT(seen(row_of(Bytes{0, 20, 40, 51}, 4, {.alpha = Alpha::premultiplied})), AreNear({204, 224, 244}, 0));
  EXPECT_THAT(seen_in_grey(row_of(Bytes{100, 51, 7, 255}, 2, kWithAlpha)), AreNear({224, 7}, 0));
  EXPECT_THAT(seen_in_grey(row_of(std::vector<float>{0, 0.2F, 1, 1}, 2, kWithAlpha)), AreNear({204, 255}, 1e-3F));
}

TEST(Alpha, StaysThroughAFilterWhichNeverSeesWhatIsHidden) {
  Bytes pixels, expected;
  for (int alpha = 0; alpha < 256; ++alpha) {
    for (const int sample : {alpha * 7 % 256, 0, 200, alpha}) pixels.push_back(sample);
  }
  expected = pixels;
  expected[0] = expected[1] = expected[2] = 40;
  const Frame frame = row_of(pixels, 4, kWithAlpha);
  const Filter filter = unchanging_filter({{"background", "40"}});
  EXPECT_EQ(filter(frame).description().alpha, Alpha::straight);
  EXPECT_EQ(first_row<std::uint8_t>(filter(frame)), expected);
  filter(frame, frame);
  EXPECT_EQ(first_row<std::uint8_t>(frame), expected);
}

TEST(Alpha, PaintLooksAsItWouldOnTheBackground) {
  const Frame clear = Frame::from_pixels(to_tensor(Bytes(size_t{64} * 64 * 4, 3), {64, 64, 4}), kWithAlpha);
  const Frame flat = clear.converted(PixelFormat::rgb);
  const std::vector<float> before = seen(flat);
  const Detection found{.box = {8.5F, 20.25F, 50, 60}, .score = 0.5F, .mask = {{10, 22, 9, 9}, Bytes(81, 1)}};
  for (const Frame& frame : {clear, flat}) draw(frame, {&found, 1});
  EXPECT_NE(seen(flat), before);
  EXPECT_THAT(seen(clear), AreNear(seen(flat), 2));
}

TEST(Inks, TakeTheirShareOfTheLight) {
  constexpr auto kCmyk = Frame::Samples::cmyk;
  EXPECT_THAT(seen(row_of(Bytes{0, 0, 0, 0, 255, 51, 0, 51}, 4, {}, kCmyk)), AreNear({255, 255, 255, 0, 163, 204}, 0));
  EXPECT_THAT(seen(row_of(Words{0, 0, 0, 65535, 13107}, 5, kWithAlpha, kCmyk)), AreNear({204, 204, 204}, 1e-3F));
  EXPECT_THAT(message_of(ErrorCode::invalid_argument, [] { row_of(Bytes(7), 7); }),
              testing::HasSubstr("1 to 4 channels"));
}

}  // namespace
}  // namespace tercel
