#pragma once

// The usual ways of scaling pixels, each under one name.

#include <string_view>
#include <vector>

#include "vision/recipe/picture_port.h"

namespace tercel {

/// A preset's settings, such as "channel-order=rgb divisor=255 mean=0 std=1". Throws if there is no such preset.
std::string_view settings_of_preset(std::string_view name);

/// The presets that an input can take, without those that would give it the same values as another.
std::vector<std::string_view> presets_for(const PicturePort& input);

}  // namespace tercel
