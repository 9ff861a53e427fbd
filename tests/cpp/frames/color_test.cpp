// Profiles, primaries and transfer curves.

#include <lcms2.h>

#include "errors.h"
#include "frames/pixels.h"

namespace tercel {
namespace {

std::vector<std::byte> saved(cmsHPROFILE profile) {
  cmsUInt32Number size = 0;
  cmsSaveProfileToMem(profile, nullptr, &size);
  std::vector<std::byte> bytes(size);
  cmsSaveProfileToMem(profile, bytes.data(), &size);
  cmsCloseProfile(profile);
  return bytes;
}

using Curve = std::unique_ptr<cmsToneCurve, decltype(&cmsFreeToneCurve)>;

/// With sRGB's curve, raised by `black`, and the white D65.
std::vector<std::byte> profile_of(const cmsCIExyYTRIPLE& primaries, double black = 0) {
  const double parameters[]{2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045, black, black};
  const Curve curve(cmsBuildParametricToneCurve(nullptr, 5, parameters), cmsFreeToneCurve);
  cmsToneCurve* const curves[]{curve.get(), curve.get(), curve.get()};
  const cmsCIExyY white{0.3127, 0.329, 1};
  return saved(cmsCreateRGBProfile(&white, &primaries, curves));
}

std::vector<std::byte> display_p3() { return profile_of({{0.68, 0.32, 1}, {0.265, 0.69, 1}, {0.15, 0.06, 1}}); }

std::vector<std::byte> bt2020() { return profile_of({{0.708, 0.292, 1}, {0.17, 0.797, 1}, {0.131, 0.046, 1}}); }

std::vector<std::byte> linear_grey() {
  const Curve curve(cmsBuildGamma(nullptr, 1), cmsFreeToneCurve);
  return saved(cmsCreateGrayProfile(cmsD50_xyY(), curve.get()));
}

/// A grey pixel with this signal, from 0 to 1.
float level_of(ColorTransfer transfer, float signal) {
  const auto rgb =
      seen(row_of(std::vector<float>(3, signal), 3, {.primaries = ColorPrimaries::bt2020, .transfer = transfer}));
  EXPECT_THAT(rgb, testing::Each(testing::FloatNear(rgb[0], 0.01F)));
  return rgb[0];
}

// Little CMS works from the primaries' places, and so checks the matrices too.
TEST(ColorProfile, AgreesWithTheSamePrimariesByNumber) {
  const Bytes colors{200, 90, 70, 90, 160, 100, 80, 110, 190, 128, 128, 128};
  for (const auto& [code, profile] : {std::pair{12, display_p3()}, {9, bt2020()}}) {
    const Frame plain = row_of(colors, 3);
    const std::vector<float> expected = seen(plain.described({.primaries = primaries_from_h273(code)}));
    EXPECT_GT(expected[0], 210);
    for (const PixelFormat format :
         {PixelFormat::rgb, PixelFormat::bgra, PixelFormat::planar_rgb, PixelFormat::rgb16, PixelFormat::rgb_f32}) {
      EXPECT_THAT(seen(plain.converted(format).described({.profile = profile})), AreNear(expected, 1))
          << to_string(format);
    }
  }
}

TEST(ColorProfile, TablesAgreeWithLittleCmsInFloats) {
  Bytes colors;
  for (int index = 0; index < 3 * 4096; ++index) colors.push_back(17 * ((index / 3 >> 4 * (index % 3)) % 16));
  for (const double black : {0.0, 0.02}) {
    const std::vector<std::byte> profile = profile_of({{0.64, 0.33, 1}, {0.21, 0.71, 1}, {0.15, 0.06, 1}}, black);
    cmsHPROFILE from = cmsOpenProfileFromMem(profile.data(), profile.size()), to = cmsCreate_sRGBProfile();
    cmsHTRANSFORM transform = cmsCreateTransform(from, TYPE_RGB_8, to, TYPE_RGB_FLT, INTENT_PERCEPTUAL, 0);
    std::vector<float> expected(colors.size());
    cmsDoTransform(transform, colors.data(), expected.data(), colors.size() / 3);
    cmsDeleteTransform(transform);
    cmsCloseProfile(from);
    cmsCloseProfile(to);
    for (float& signal : expected) signal = 255 * std::clamp(signal, 0.0F, 1.0F);
    EXPECT_THAT(seen(row_of(colors, 3, {.profile = profile})), AreNear(expected, 0.65F)) << black;
  }
}

TEST(ColorProfile, GivesDeepSamplesTheColorsOfBytes) {
  const std::vector<std::byte> adobe = profile_of({{0.64, 0.33, 1}, {0.21, 0.71, 1}, {0.15, 0.06, 1}});
  Bytes colors;
  for (int red = 60; red < 120; ++red) colors.insert(colors.end(), {static_cast<std::uint8_t>(red), 140, 100});
  const Frame frame = row_of(colors, 3);
  const std::vector<float> expected = seen(frame.described({.profile = adobe}));
  EXPECT_EQ(expected[0], 0);
  EXPECT_THAT(seen(frame.converted(PixelFormat::rgb16).described({.profile = adobe})), AreNear(expected, 1));
}

TEST(ColorProfile, OfDisplayP3IsLeftToTheFusedPass) {
  const std::vector<std::byte> profile = display_p3();
  const Frame stored = row_of(Bytes{200, 90, 70}, 3);
  const Frame frame = stored.described({.profile = profile});
  EXPECT_EQ(frame.row(0, 0), stored.row(0, 0));
  EXPECT_EQ(frame.description().primaries, ColorPrimaries::display_p3);
}

TEST(ColorProfile, KeepsAlpha) {
  const std::vector<std::byte> wide = bt2020(), grey = linear_grey();
  const Bytes pixel =
      first_row<std::uint8_t>(row_of(Bytes{200, 90, 70, 33}, 4, {.alpha = Alpha::straight, .profile = wide}));
  EXPECT_GT(pixel[0], 210);
  EXPECT_EQ(pixel[3], 33);
  EXPECT_EQ(first_row<std::uint8_t>(row_of(Bytes{55, 33}, 2, {.alpha = Alpha::straight, .profile = grey})),
            (Bytes{128, 128, 128, 33}));
  EXPECT_THAT(seen_in_grey(row_of(Words{0, 14146}, 1, {.profile = grey})), AreNear({0, 128}, 0.5F));
}

TEST(ColorProfile, ThatIsSrgbDamagedOrForOtherColorsChangesNothing) {
  const Frame frame = row_of(Bytes{200, 90, 70}, 3);
  std::vector<std::byte> cut = display_p3();
  cut.resize(150);
  for (const auto& profile : {saved(cmsCreate_sRGBProfile()), cut, linear_grey(), std::vector<std::byte>(3)}) {
    EXPECT_EQ(frame.described({.profile = profile}).row(0, 0), frame.row(0, 0));
  }
}

// BT.2408 has an 18% grey card at 26 cd/m², which is 38% in both, and the white of paper at 58% and 75%.
TEST(Hdr, LooksAsStandardVideoOfTheSameSceneWould) {
  const auto as_video = [](float light) { return 255 * std::pow(light / 203, 1 / 2.4F); };
  for (const auto& [transfer, paper] : {std::pair{ColorTransfer::pq, 0.5807F}, {ColorTransfer::hlg, 0.75F}}) {
    EXPECT_NEAR(level_of(transfer, 0), 0, 1e-3);
    EXPECT_NEAR(level_of(transfer, 0.38F), as_video(26), 1);
    EXPECT_NEAR(level_of(transfer, paper), as_video(0.85F * 203), 0.2);
    EXPECT_GT(level_of(transfer, 1), level_of(transfer, 0.9F));
    EXPECT_NEAR(level_of(transfer, 1), 253, 2);
  }
  EXPECT_NEAR(level_of(ColorTransfer::linear, 0.2158F), 128, 0.1);
}

TEST(Hdr, IsConvertedAsItIsSeenAndIsNoTarget) {
  const FrameDescription hlg{.primaries = ColorPrimaries::bt2020, .transfer = ColorTransfer::hlg};
  const Frame frame = row_of(Words{40000, 30000, 20000}, 3, hlg);
  EXPECT_THAT(seen(frame.converted(PixelFormat::rgb)), AreNear(seen(frame), 0.5F));
  EXPECT_THAT(message_of(ErrorCode::invalid_argument, [&] { Preprocess().restore(Preprocess()(frame), frame); }),
              testing::HasSubstr("HDR"));
}

}  // namespace
}  // namespace tercel
