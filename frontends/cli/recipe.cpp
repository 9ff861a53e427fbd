#include "recipe.h"

#include <initializer_list>
#include <utility>

#include "failure.h"
#include "text.h"

namespace tercel::cli {
namespace {

constexpr int kMaxSide = 16384;

template <class Choice>
Choice choose(std::string_view text, std::initializer_list<std::pair<std::string_view, Choice>> choices) {
  std::string names;
  for (const auto& [name, choice] : choices) {
    if (name == text) return choice;
    names += fmt::format("{}{}", names.empty() ? "" : " or ", name);
  }
  fail("expected {}, got '{}'", names, printable(text));
}

template <class Number>
Number number_between(Number low, Number high, std::string_view text) {
  const auto number = parse_number<Number>(text);
  if (!number || !(*number >= low && *number <= high)) {
    fail("expected a number from {} to {}, got '{}'", low, high, printable(text));
  }
  return *number;
}

float offset(std::string_view text) { return number_between(-1e6F, 1e6F, text); }
float divisor(std::string_view text) { return number_between(1e-6F, 1e6F, text); }

std::array<float, 3> for_each_channel(std::string_view text, float (*parse)(std::string_view)) {
  const std::vector<std::string_view> parts = split(text, ',');
  if (parts.size() == 1) return {parse(text), parse(text), parse(text)};
  if (parts.size() != 3) fail("expected one number, or three with commas between, got '{}'", printable(text));
  return {parse(parts[0]), parse(parts[1]), parse(parts[2])};
}

constexpr std::array kSettings{
    Setting{"size", "WxH", "Size of the input, for a model that takes any",
            [](std::string_view text, Recipe& recipe) {
              const std::vector<std::string_view> sides = split(text, 'x');
              if (sides.size() > 2) fail("expected WIDTHxHEIGHT, got '{}'", printable(text));
              recipe.resize.width = number_between(1, kMaxSide, sides.front());
              recipe.resize.height = number_between(1, kMaxSide, sides.back());
            }},
    Setting{"fit", "crop|stretch", "Keep the picture's centre, or distort all of it",
            [](std::string_view text, Recipe& recipe) {
              recipe.resize.fit = choose<Fit>(text, {{"crop", Fit::crop}, {"stretch", Fit::stretch}});
            }},
    Setting{
        "crop-fraction", "F", "Share of each side to keep after fitting, such as 0.875 (default 1)",
        [](std::string_view text, Recipe& recipe) { recipe.resize.crop_fraction = number_between(0.01, 1.0, text); }},
    Setting{"resample", "FILTER", "linear (as in OpenCV), pillow-bilinear or pillow-bicubic",
            [](std::string_view text, Recipe& recipe) {
              recipe.resize.resample = choose<Resample>(text, {{"linear", Resample::linear},
                                                               {"pillow-bilinear", Resample::pillow_bilinear},
                                                               {"pillow-bicubic", Resample::pillow_bicubic}});
            }},
    Setting{"channel-order", "rgb|bgr", "Order of the model's colour channels",
            [](std::string_view text, Recipe& recipe) {
              recipe.bgr = choose<bool>(text, {{"rgb", false}, {"bgr", true}});
            }},
    Setting{"divisor", "D", "The model gets (pixel / D - mean) / std (default 255, or 1 for a u8 input)",
            [](std::string_view text, Recipe& recipe) { recipe.divisor = divisor(text); }},
    Setting{"mean", "A[,B,C]", "For all channels, or for each in the model's order",
            [](std::string_view text, Recipe& recipe) { recipe.mean = for_each_channel(text, offset); }},
    Setting{"std", "A[,B,C]", "Likewise",
            [](std::string_view text, Recipe& recipe) { recipe.std = for_each_channel(text, divisor); }},
};

}  // namespace

std::span<const Setting> recipe_settings() { return kSettings; }

SettingValues apply_settings(const std::map<std::string, std::string>& metadata, const SettingValues& flags,
                             Recipe& recipe) {
  SettingValues values = flags;
  for (const Setting& setting : kSettings) {
    const std::string name(setting.name);
    const std::string key = "tercel." + name;
    if (flags.contains(name)) {
      setting.apply(flags.at(name), recipe);
    } else if (metadata.contains(key)) {
      values[name] = trim(metadata.at(key));
      with_context("metadata " + key, [&] { setting.apply(values[name], recipe); });
    }
  }
  return values;
}

}  // namespace tercel::cli
