// Orientation, fields, the shape of pixels, and shrinking as a picture loads.

#include "devices/samples.h"
#include "errors.h"
#include "frames/pixels.h"

namespace tercel {
namespace {

using testing::ElementsAre;

TEST(Orientation, FollowsExif) {
  const Tensor stored = to_tensor(Bytes{1, 2, 3, 4, 5, 6}, {2, 3, 1});
  const std::vector<std::vector<float>> shown{{1, 2, 3, 4, 5, 6}, {3, 2, 1, 6, 5, 4}, {6, 5, 4, 3, 2, 1},
                                              {4, 5, 6, 1, 2, 3}, {1, 4, 2, 5, 3, 6}, {4, 1, 5, 2, 6, 3},
                                              {6, 3, 5, 2, 4, 1}, {3, 6, 2, 5, 1, 4}};
  for (int number = 1; number <= 8; ++number) {
    const Frame frame = Frame::from_pixels(stored, {.orientation = orientation_from_exif(number), .pixel_aspect = 2});
    EXPECT_EQ(seen_in_grey(frame), shown[number - 1]) << number;
    EXPECT_EQ(frame.width(), number < 5 ? 3 : 2);
    EXPECT_EQ(frame.description().pixel_aspect, number < 5 ? 2 : 0.5);
    EXPECT_EQ(frame.description().orientation, Orientation::upright);
  }
  EXPECT_EQ(orientation_from_exif(0), Orientation::upright);
  EXPECT_EQ(orientation_from_exif(9), Orientation::upright);
}

TEST(Orientation, FollowsADisplayMatrix) {
  const Tensor stored = to_tensor(Bytes{0, 1, 2, 3}, {2, 2, 1});
  for (int signs = 0; signs < 8; ++signs) {
    const int a = (signs & 1) != 0 ? -65536 : 65536, b = (signs & 2) != 0 ? -65536 : 65536;
    const auto m =
        signs < 4 ? std::array{a, 0, 0, 0, b, 0, 0, 0, 1 << 30} : std::array{0, a, 0, b, 0, 0, 0, 0, 1 << 30};
    const auto shown = seen_in_grey(Frame::from_pixels(stored, {.orientation = orientation_from_matrix(m)}));
    for (int pixel = 0; pixel < 4; ++pixel) {
      const int x = pixel % 2 * 2 - 1, y = pixel / 2 * 2 - 1;
      EXPECT_EQ(shown[(m[0] * x + m[3] * y > 0 ? 1 : 0) + (m[1] * x + m[4] * y > 0 ? 2 : 0)], pixel) << signs;
    }
  }
}

TEST(Orientation, TurnsEveryFormatAsItTurnsItsColors) {
  Trial trial(3);
  for (int format = 0; format <= static_cast<int>(PixelFormat::rgba16); ++format) {
    for (int round = 0; round < 24; ++round) {
      const auto side = [&] { return static_cast<int>(trial.between(1, round < 8 ? 6 : 90)); };
      const Frame frame = random_frame(trial, static_cast<PixelFormat>(format), side(), side());
      FrameDescription description = frame.description();
      description.orientation = orientation_from_exif(round % 8 + 1);
      const Tensor colors = to_tensor(seen(frame), {frame.height(), frame.width(), 3});
      const Frame floats(PixelFormat::rgb_f32, frame.width(), frame.height(),
                         {{colors.data(), frame.width() * int64_t{12}}});
      // In full range, the lowest chroma of 10 bits lies 1/8 level outside 16 bits, and blue takes nearly twice that.
      const float tolerance =
          frame.color().range == ColorRange::full && traits_of(frame.format()).sample_bytes() == 2 ? 0.25F : 0;
      ASSERT_THAT(seen(frame.described(description)),
                  AreNear(seen(floats.described({description.orientation})), tolerance))
          << to_string(frame.format()) << ", round " << round;
    }
  }
}

TEST(Fields, OnlyTheFirstIsSeenWhereThingsMove) {
  const Tensor comb = to_tensor(Bytes{10, 200, 10, 200, 10, 200}, {6, 1, 1});
  EXPECT_THAT(seen_in_grey(Frame::from_pixels(comb, {.fields = FieldOrder::top_first})), testing::Each(10));
  EXPECT_THAT(seen_in_grey(Frame::from_pixels(comb, {.fields = FieldOrder::bottom_first})), testing::Each(200));
  const Frame sideways = Frame::from_pixels(comb, {Orientation::turn_right, FieldOrder::top_first});
  EXPECT_THAT(seen_in_grey(sideways), testing::Each(10));
}

TEST(Fields, BothAreKeptWhereNothingDoes) {
  const Tensor slope = to_tensor(Words{0, 257, 2570, 2570, 65535}, {5, 1, 1});
  const Frame frame = Frame::from_pixels(slope, {.fields = FieldOrder::top_first});
  EXPECT_THAT(seen_in_grey(frame), AreNear({0, 1, 10, 10, 255}, 1e-3F));
}

TEST(PixelAspect, IsKeptByEveryFitThatKeepsShapes) {
  const Frame wide = Frame::allocate(PixelFormat::grey, 720, 576).described({.pixel_aspect = 64 / 45.0});
  const Frame square = Frame::allocate(PixelFormat::grey, 1024, 576);
  for (const Preprocess& settings :
       {Preprocess{640, 640, Fit::letterbox}, Preprocess{224, 224, Fit::crop}, Preprocess{0, 0, Fit::pad},
        Preprocess{800, 1333, Fit::short_side}, Preprocess{0, 288}}) {
    const FrameMapping got = settings.mapping(wide), wanted = settings.mapping(square);
    EXPECT_EQ(std::pair(got.width, got.height), std::pair(wanted.width, wanted.height));
    for (const double place : {0, 100}) {
      EXPECT_NEAR(got.frame_x(place), wanted.frame_x(place) * 720 / 1024, 1e-9);
      EXPECT_NEAR(got.frame_y(place), wanted.frame_y(place), 1e-9);
    }
  }
  EXPECT_EQ(Preprocess().mapping(wide).width, 720);
}

TEST(PixelAspect, GivesTallPixelsMoreRows) {
  const Frame tall = row_of(Bytes{9, 9}, 1, {.pixel_aspect = 0.25});
  EXPECT_THAT(seen_in_grey(tall, {.width = 4, .height = 2, .fit = Fit::letterbox, .fill = {}}),
              ElementsAre(0, 9, 0, 0, 0, 9, 0, 0));
  EXPECT_THAT(message_of(ErrorCode::invalid_argument, [&] { tall.described({.pixel_aspect = 0}); }),
              testing::HasSubstr("from 1/16 to 16"));
}

TEST(Reduction, LeavesTheFilterItsWork) {
  Preprocess settings{
      .width = 224, .height = 224, .fit = Fit::crop, .resample = Resampling::pillow_bilinear, .crop_fraction = 0.875};
  EXPECT_EQ(settings.reduction_for(6240, 4160), 8);
  EXPECT_EQ(settings.reduction_for(4032, 3024), 4);
  EXPECT_EQ(settings.reduction_for(3024, 4032), 4);
  EXPECT_EQ(settings.reduction_for(4033, 3025), 2);
  EXPECT_EQ(settings.reduction_for(1920, 1080), 2);
  EXPECT_EQ(settings.reduction_for(500, 375), 1);
  EXPECT_EQ(settings.reduction_for(0, 70000), 1);
  settings.resample = Resampling::linear;
  EXPECT_EQ(settings.reduction_for(4032, 3024), 1);
  EXPECT_EQ((Preprocess{.resample = Resampling::area}.reduction_for(4032, 3024)), 1);
}

}  // namespace
}  // namespace tercel
