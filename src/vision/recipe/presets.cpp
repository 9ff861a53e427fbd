#include "vision/recipe/presets.h"

#include <array>

#include "base/error.h"
#include "vision/recipe/text.h"

namespace tercel {
namespace {

struct Preset {
  std::string_view name;
  std::string_view settings;  ///< All four, so that no weaker source can add to them.
  bool suits_grey = false;
  bool suits_u8 = false;
};

constexpr std::array kPresets{
    Preset{"imagenet", "channel-order=rgb divisor=255 mean=0.485,0.456,0.406 std=0.229,0.224,0.225"},
    Preset{.name = "0..1", .settings = "channel-order=rgb divisor=255 mean=0 std=1", .suits_grey = true},
    Preset{.name = "-1..1", .settings = "channel-order=rgb divisor=255 mean=0.5 std=0.5", .suits_grey = true},
    Preset{.name = "bytes-rgb",
           .settings = "channel-order=rgb divisor=1 mean=0 std=1",
           .suits_grey = true,
           .suits_u8 = true},
    Preset{.name = "bytes-bgr", .settings = "channel-order=bgr divisor=1 mean=0 std=1", .suits_u8 = true},
    Preset{"caffe", "channel-order=bgr divisor=1 mean=103.939,116.779,123.68 std=1"},
    Preset{"clip",
           "channel-order=rgb divisor=255 mean=0.48145466,0.4578275,0.40821073 std=0.26862954,0.26130258,0.27577711"},
};

}  // namespace

std::string_view settings_of_preset(std::string_view name) {
  std::vector<std::string_view> names;
  for (const Preset& preset : kPresets) {
    if (preset.name == name) return preset.settings;
    names.push_back(preset.name);
  }
  fail(ErrorCode::invalid_argument, "expected {}, got {}", alternatives(names), excerpt(name));
}

std::vector<std::string_view> presets_for(const PicturePort& input) {
  std::vector<std::string_view> names;
  for (const Preset& preset : kPresets) {
    if ((input.channels == 3 || preset.suits_grey) && (input.dtype != DType::u8 || preset.suits_u8))
      names.push_back(preset.name);
  }
  return names;
}

}  // namespace tercel
