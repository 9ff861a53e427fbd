#pragma once

#include <array>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "resize.h"

namespace tercel::cli {

/// How a picture becomes a model's input: it is resized, and then each value is (pixel / divisor - mean) / std.
struct Recipe {
  Resize resize;
  bool bgr = false;
  float divisor = 255;
  std::array<float, 3> mean{0, 0, 0};  ///< In the model's order of channels, as is `std`.
  std::array<float, 3> std{1, 1, 1};
};

/// A part of a recipe. The flag `--NAME` sets it, or else the model's metadata `tercel.NAME`, in the same words.
struct Setting {
  std::string_view name;
  std::string_view form;
  std::string_view help;

  /// Throws if `text` is no value of this setting.
  void (*apply)(std::string_view text, Recipe& recipe);
};

std::span<const Setting> recipe_settings();

/// Values by the name of their setting.
using SettingValues = std::map<std::string, std::string>;

/// Applies the model's metadata, then the flags, and returns the values that count.
SettingValues apply_settings(const std::map<std::string, std::string>& metadata, const SettingValues& flags,
                             Recipe& recipe);

}  // namespace tercel::cli
