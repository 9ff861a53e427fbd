#include "preprocess/description/color_profile.h"

#include <lcms2.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <deque>
#include <optional>
#include <vector>

#include "tercel/frame.h"

namespace tercel {
namespace {

using OpenProfile = std::unique_ptr<void, decltype(&cmsCloseProfile)>;

constexpr cmsCIExyY kD65{0.3127, 0.329, 1};

OpenProfile open_profile(std::span<const std::byte> profile) {
  return {cmsOpenProfileFromMem(profile.data(), static_cast<cmsUInt32Number>(profile.size())), cmsCloseProfile};
}

cmsUInt32Number type_of(PixelLayout layout) {
  const int space = layout.colors == 1 ? PT_GRAY : layout.colors == 3 ? PT_RGB : PT_CMYK;
  return COLORSPACE_SH(space) | CHANNELS_SH(layout.colors) | EXTRA_SH(layout.has_alpha ? 1 : 0) |
         BYTES_SH(layout.sample_bytes);
}

// Deep colors go through a table, which is coarse where sRGB's gamut ends. A wider one keeps that edge out of it.
ColorPrimaries primaries_of_result(PixelLayout layout) {
  return layout.colors == 3 && layout.sample_bytes == 2 ? ColorPrimaries::bt2020 : ColorPrimaries::bt709;
}

OpenProfile profile_of_result(PixelLayout layout) {
  OpenProfile srgb(cmsCreate_sRGBProfile(), cmsCloseProfile);
  if (!srgb || (layout.colors != 1 && primaries_of_result(layout) == ColorPrimaries::bt709)) return srgb;
  auto* curve = static_cast<cmsToneCurve*>(cmsReadTag(srgb.get(), cmsSigGreenTRCTag));
  if (layout.colors == 1) return {cmsCreateGrayProfile(cmsD50_xyY(), curve), cmsCloseProfile};
  constexpr cmsCIExyYTRIPLE kBt2020{{0.708, 0.292, 1}, {0.17, 0.797, 1}, {0.131, 0.046, 1}};
  return {cmsCreateRGBProfile(&kD65, &kBt2020, std::array{curve, curve, curve}.data()), cmsCloseProfile};
}

/// Null if the profile is damaged, or if its colors are not the layout's.
std::shared_ptr<void> transform_for(std::span<const std::byte> profile, PixelLayout layout) {
  const OpenProfile from = open_profile(profile);
  const OpenProfile to = profile_of_result(layout);
  if (!from || !to) return nullptr;
  PixelLayout result = layout;
  result.colors = std::min(layout.colors, 3);
  const cmsUInt32Number flags =
      (layout.has_alpha ? cmsFLAGS_COPY_ALPHA : 0) | (layout.sample_bytes == 2 ? cmsFLAGS_HIGHRESPRECALC : 0);
  void* made = cmsCreateTransform(from.get(), type_of(layout), to.get(), type_of(result), INTENT_PERCEPTUAL, flags);
  return made != nullptr ? std::shared_ptr<void>(made, cmsDeleteTransform) : nullptr;
}

/// Null if the profile, which is sound and for RGB, has a table of colors.
std::shared_ptr<const MatrixShaper> shaper_for(std::span<const std::byte> profile, bool has_alpha) {
  const OpenProfile from = open_profile(profile);
  if (!from || cmsIsMatrixShaper(from.get()) == 0) return nullptr;
  if (cmsIsCLUT(from.get(), INTENT_PERCEPTUAL, LCMS_USED_AS_INPUT) != 0 || cmsIsTag(from.get(), cmsSigDToB0Tag) != 0)
    return nullptr;
  constexpr cmsCIExyYTRIPLE kBt709{{0.64, 0.33, 1}, {0.3, 0.6, 1}, {0.15, 0.06, 1}};
  const std::unique_ptr<cmsToneCurve, decltype(&cmsFreeToneCurve)> line(cmsBuildGamma(nullptr, 1), cmsFreeToneCurve);
  const OpenProfile to(cmsCreateRGBProfile(&kD65, &kBt709, std::array{line.get(), line.get(), line.get()}.data()),
                       cmsCloseProfile);
  const std::unique_ptr<void, decltype(&cmsDeleteTransform)> to_light(
      to ? cmsCreateTransform(from.get(), TYPE_RGB_FLT, to.get(), TYPE_RGB_FLT, INTENT_PERCEPTUAL, 0) : nullptr,
      cmsDeleteTransform);
  return to_light ? std::make_shared<MatrixShaper>(to_light.get(), has_alpha) : nullptr;
}

/// The primaries that give the same colors as a transform of grey or RGB bytes, if any do.
std::optional<ColorPrimaries> primaries_like(void* transform, int colors) {
  // Profiles of one name differ in their last digits, and small ones by two levels. Near black, a level is so little
  // light that those digits move it further.
  const auto is_near = [](int a, int b) { return std::abs(a - b) <= (std::max(a, b) < 32 ? 6 : 2); };
  constexpr std::array<std::uint8_t, 8> kLevels{0, 8, 24, 64, 112, 160, 208, 255};
  constexpr int kProbes = kLevels.size() * kLevels.size() * kLevels.size();
  std::vector<std::uint8_t> probes;
  for (size_t index = 0; index < kProbes; ++index) {
    for (size_t c = 0, rest = index; c < colors; ++c, rest /= kLevels.size())
      probes.push_back(kLevels[rest % kLevels.size()]);
  }
  std::vector<std::uint8_t> results(probes.size());
  cmsDoTransform(transform, probes.data(), results.data(), kProbes);

  const Frame frame(colors == 1 ? PixelFormat::grey : PixelFormat::rgb, kProbes, 1, {{probes.data(), 0}});
  for (const ColorPrimaries primaries : {ColorPrimaries::bt709, ColorPrimaries::display_p3}) {
    const Frame shown = frame.described({.primaries = primaries}).converted(frame.format());
    if (std::equal(results.begin(), results.end(), reinterpret_cast<std::uint8_t*>(shown.row(0, 0)), is_near))
      return primaries;
  }
  return std::nullopt;
}

}  // namespace

ColorProfile::ColorProfile(std::span<const std::byte> profile, PixelLayout layout) {
  const PixelLayout bytes{layout.colors};
  if (!profile.empty()) transform_ = transform_for(profile, bytes);
  if (!transform_) return;
  if (const auto like = layout.colors != 4 ? primaries_like(transform_.get(), layout.colors) : std::nullopt) {
    primaries_ = *like;
    transform_.reset();
    return;
  }
  if (layout.colors == 3 && layout.sample_bytes == 1) shaper_ = shaper_for(profile, layout.has_alpha);
  if (layout != bytes && !shaper_) transform_ = transform_for(profile, layout);
  if (transform_) primaries_ = primaries_of_result(layout);
}

ColorProfile ColorProfile::of(std::span<const std::byte> profile, PixelLayout layout) {
  struct Known {
    std::vector<std::byte> bytes;
    PixelLayout layout;
    ColorProfile profile;
  };
  constexpr size_t kMostKept = 8;
  // Each thread has its own, which needs no lock that a fork could leave held.
  thread_local std::deque<Known> known;
  for (const Known& each : known) {
    if (each.layout == layout && std::ranges::equal(each.bytes, profile)) return each.profile;
  }
  if (known.size() == kMostKept) known.pop_back();
  known.push_front({{profile.begin(), profile.end()}, layout, ColorProfile(profile, layout)});
  return known.front().profile;
}

void ColorProfile::convert(const std::byte* from, std::byte* to, std::int64_t pixels) const {
  if (shaper_) {
    shaper_->convert(reinterpret_cast<const std::uint8_t*>(from), reinterpret_cast<std::uint8_t*>(to), pixels);
  } else {
    cmsDoTransform(transform_.get(), from, to, static_cast<cmsUInt32Number>(pixels));
  }
}

}  // namespace tercel
