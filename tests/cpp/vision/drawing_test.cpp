#include <gmock/gmock.h>

#include <cstring>
#include <numbers>
#include <numeric>
#include <random>
#include <set>

#include "errors.h"
#include "tercel/draw.h"
#include "vision/drawing/canvas.h"
#include "vision/drawing/fonts.h"

namespace tercel {
namespace {

const Preprocess kLevels{.divisor = 1, .layout = Layout::nhwc};

Frame filled(PixelFormat format, int width, int height, float level) {
  Frame frame = Frame::allocate(format, width, height, {ColorMatrix::bt709});
  const Tensor image(DType::f32, {1, height, width, 3});
  std::ranges::fill(image.values<float>(), level);
  kLevels.restore(image, frame);
  return frame;
}

Color pixel(const Frame& frame, int x, int y) {
  const Tensor image = kLevels({frame, {x, y, 1, 1}});
  return {image.values<float>()[0], image.values<float>()[1], image.values<float>()[2]};
}

auto is_about(const Color& color) { return testing::Pointwise(testing::FloatNear(2), color); }

TEST(Drawing, EveryFormatShowsTheSameColors) {
  for (int index = 0; index <= static_cast<int>(PixelFormat::rgba16); ++index) {
    const auto format = static_cast<PixelFormat>(index);
    SCOPED_TRACE(to_string(format));
    const Frame frame = filled(format, 41, 31, 100);
    const auto shown = [&](const Color& color) {
      const float grey = std::inner_product(color.begin(), color.end(), kGrey.begin(), 0.0F);
      return is_about(traits_of(format).model == ColorModel::grey ? Color{grey, grey, grey} : color);
    };
    const Detection object{.box = {10, 10, 41, 31}, .mask = {{20, 20, 4, 4}, std::vector<std::uint8_t>(16, 1)}};
    draw(frame, std::span(&object, 1), {.labels = false});
    EXPECT_THAT(pixel(frame, 11, 20), shown({61, 220, 132}));
    EXPECT_THAT(pixel(frame, 40, 30), shown({61, 220, 132}));
    EXPECT_THAT(pixel(frame, 21, 21), shown({82.5, 154, 114.4}));
    for (const int x : {9, 12}) EXPECT_THAT(pixel(frame, x, 20), shown({100, 100, 100}));
  }
}

TEST(Drawing, AStrokeInBandsIsTheWholeStroke) {
  std::mt19937 random(1);
  const auto anywhere = [&] { return std::uniform_real_distribution<float>(-20, 90)(random); };
  for (int trial = 0; trial < 40; ++trial) {
    const Point from{anywhere(), anywhere()}, to{anywhere(), trial % 8 == 0 ? from.y : anywhere()};
    const Frame frame = filled(PixelFormat::grey, 70, 70, 0);
    Canvas(frame).stroke(from, to, 2.5, {255, 255, 255});
    Coverage whole({0, 0, 70, 70});
    whole.add_stroke(from, to, 2.5);
    ASSERT_EQ(std::memcmp(frame.row(0, 0), whole.values.data(), whole.values.size()), 0) << trial;
  }
}

TEST(Drawing, AStrokeCoversItsArea) {
  Coverage shape({0, 0, 60, 60});
  shape.add_stroke({10, 10}, {40, 50}, 3);
  EXPECT_NEAR(std::accumulate(shape.values.begin(), shape.values.end(), 0) / 255.0, 50 * 6 + 9 * std::numbers::pi, 2);
}

TEST(Drawing, NothingOutsideTheFrameIsTouched) {
  constexpr int kSide = 24, kMargin = 8, kPitch = kSide + 2 * kMargin;
  std::vector<std::uint8_t> memory(kPitch * kPitch, 7);
  const Frame frame(PixelFormat::grey, kSide, kSide, {{&memory[kMargin * kPitch + kMargin], kPitch}});
  std::vector<Detection> objects;
  for (const float far : {-1e30F, -30.0F, 12.0F, 30.0F, 1e12F, INFINITY, NAN}) {
    objects.push_back({.box = {-far, 5, far, 40},
                       .label = std::string(10'000, 'W'),
                       .mask = {{-2, 22, 4, 4}, std::vector<std::uint8_t>(16, 1)}});
    objects.push_back({.box = {0, 0, 9, 9},
                       .class_id = -1,
                       .oriented = {{{5, far}, far, 9, 1}},
                       .keypoints = std::vector<Keypoint>(17, {far, 3})});
  }
  draw(frame, objects);
  int changed = 0;
  for (int i = 0; i < kPitch * kPitch; ++i) {
    const auto inside = [](int place) { return place >= kMargin && place < kMargin + kSide; };
    changed += memory[i] != 7;
    ASSERT_TRUE(memory[i] == 7 || (inside(i / kPitch) && inside(i % kPitch))) << i;
  }
  EXPECT_GT(changed, 100);
}

TEST(Drawing, WrongArgumentsAreRefused) {
  const Frame frame = filled(PixelFormat::rgb, 8, 8, 0);
  const std::vector<Detection> torn{{.mask = {{0, 0, 4, 4}, {1, 1}}}};
  EXPECT_EQ(message_of(ErrorCode::invalid_argument, [&] { draw(frame, torn); }), "a mask of 4x4 has 2 pixels");
  EXPECT_EQ(message_of(ErrorCode::invalid_argument, [&] { draw(Frame(), torn); }), "the frame is empty");
  EXPECT_THAT(message_of(ErrorCode::invalid_argument, [&] { draw(frame, torn, {.scale = 0}); }),
              testing::HasSubstr("scale"));
}

TEST(Fonts, EachAsciiCharacterHasItsOwnGlyph) {
  std::set<std::vector<std::uint8_t>> glyphs;
  for (char c = ' '; c <= '~'; ++c) glyphs.insert(write_in_own_font({&c, 1}, 12).values);
  EXPECT_EQ(glyphs.size(), 95);
}

TEST(Fonts, OtherScriptsAreText) {
  const std::optional<Coverage> word = write_in_system_font("кошка", 14);
  if (!word) GTEST_SKIP() << "needs Pango and a font with Cyrillic";
  EXPECT_GT(std::ranges::max(word->values), 200);
  EXPECT_GT(write_in_system_font("<b>кошка</b>", 14).value().region.width, word->region.width + 50);
  EXPECT_EQ(write_in_system_font("caf\xe9", 14).value().values, write_in_system_font("caf\ufffd", 14).value().values);
  EXPECT_LT(write_in_system_font("кош\u2028ка", 14).value_or(*word).region.height, word->region.height * 3 / 2);
  EXPECT_FALSE(write_in_system_font("\U000e1234", 14)) << "no font has an unassigned character";
}

}  // namespace
}  // namespace tercel
