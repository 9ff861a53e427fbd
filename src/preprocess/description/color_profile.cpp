#include "preprocess/description/color_profile.h"

#include <lcms2.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <deque>
#include <vector>

namespace tercel {
namespace {

using OpenProfile = std::unique_ptr<void, decltype(&cmsCloseProfile)>;

cmsUInt32Number type_of(PixelLayout layout) {
  const int space = layout.colors == 1 ? PT_GRAY : layout.colors == 3 ? PT_RGB : PT_CMYK;
  return COLORSPACE_SH(space) | CHANNELS_SH(layout.colors) | EXTRA_SH(layout.has_alpha ? 1 : 0) |
         BYTES_SH(layout.sample_bytes);
}

OpenProfile srgb_profile(int colors) {
  OpenProfile rgb(cmsCreate_sRGBProfile(), cmsCloseProfile);
  if (colors != 1 || !rgb) return rgb;
  const auto* curve = static_cast<const cmsToneCurve*>(cmsReadTag(rgb.get(), cmsSigGreenTRCTag));
  return {cmsCreateGrayProfile(cmsD50_xyY(), curve), cmsCloseProfile};
}

}  // namespace

// Little CMS refuses a profile whose colors are not the layout's.
ColorProfile::ColorProfile(std::span<const std::byte> profile, PixelLayout layout) {
  const OpenProfile from(cmsOpenProfileFromMem(profile.data(), static_cast<cmsUInt32Number>(profile.size())),
                         cmsCloseProfile);
  const OpenProfile to = srgb_profile(layout.colors);
  if (!from || !to) return;
  PixelLayout result = layout;
  result.colors = std::min(layout.colors, 3);
  const cmsUInt32Number flags =
      (layout.has_alpha ? cmsFLAGS_COPY_ALPHA : 0) | (layout.sample_bytes == 2 ? cmsFLAGS_HIGHRESPRECALC : 0);
  if (void* made = cmsCreateTransform(from.get(), type_of(layout), to.get(), type_of(result), INTENT_PERCEPTUAL, flags))
    transform_.reset(made, cmsDeleteTransform);
}

void ColorProfile::convert(const std::byte* from, std::byte* to, std::int64_t pixels) const {
  cmsDoTransform(transform_.get(), from, to, static_cast<cmsUInt32Number>(pixels));
}

// For bytes. The many profiles that are called sRGB differ in their last digits, and the small ones by two levels.
bool ColorProfile::changes_nothing(int colors) const {
  constexpr int kMostDifference = 2;
  constexpr std::array<std::uint8_t, 8> kLevels{0, 8, 24, 64, 112, 160, 208, 255};
  std::vector<std::uint8_t> probes;
  for (size_t index = 0; index < kLevels.size() * kLevels.size() * kLevels.size(); ++index) {
    for (size_t c = 0, rest = index; c < colors; ++c, rest /= kLevels.size())
      probes.push_back(kLevels[rest % kLevels.size()]);
  }
  std::vector<std::uint8_t> results(probes.size());
  cmsDoTransform(transform_.get(), probes.data(), results.data(), static_cast<cmsUInt32Number>(probes.size() / colors));
  return std::ranges::equal(probes, results, [](int a, int b) { return std::abs(a - b) <= kMostDifference; });
}

std::shared_ptr<const ColorProfile> ColorProfile::find(std::span<const std::byte> profile, PixelLayout layout) {
  struct Known {
    std::vector<std::byte> profile;
    PixelLayout layout;
    std::shared_ptr<const ColorProfile> found;
  };
  constexpr size_t kMostKept = 8;
  // Each thread has its own, which needs no lock that a fork could leave held.
  thread_local std::deque<Known> known;
  if (profile.empty()) return nullptr;
  for (const Known& each : known) {
    if (each.layout == layout && std::ranges::equal(each.profile, profile)) return each.found;
  }

  std::shared_ptr<const ColorProfile> found;
  const PixelLayout bytes{layout.colors};
  const ColorProfile trial(profile, bytes);
  if (trial.transform_ && (layout.colors == 4 || !trial.changes_nothing(layout.colors))) {
    const ColorProfile made = layout == bytes ? trial : ColorProfile(profile, layout);
    if (made.transform_) found = std::make_shared<ColorProfile>(made);
  }
  if (known.size() == kMostKept) known.pop_back();
  known.push_front({{profile.begin(), profile.end()}, layout, found});
  return found;
}

}  // namespace tercel
