#include "vision/recipe/image_processor.h"

#include <algorithm>
#include <array>

#include "vision/recipe/processor_classes.h"
#include "vision/recipe/processor_geometry.h"
#include "vision/recipe/text.h"

namespace tercel {
namespace {

/// The keys that every class reads.
constexpr std::string_view kCommonKeys =
    "crop_size do_center_crop do_normalize do_pad do_rescale do_resize image_mean image_std pad_size resample "
    "rescale_factor size";

/// The keys that only the classes with a default for them read.
constexpr std::string_view kSpecialKeys =
    "crop_pct do_flip_channel_order include_top max_size rescale_offset size_divisor";

/// The keys that leave the picture's tensor as it is: they are about annotations, masks, arrays' types and the file.
constexpr std::string_view kInertKeys =
    "_processor_class _valid_processor_keys data_format device disable_grouping do_convert_annotations do_convert_rgb "
    "do_reduce_labels feature_extractor_type format image_processor_type image_seq_length input_data_format "
    "model_input_names pad_and_return_pixel_mask processor_class reduce_labels return_segmentation_masks "
    "return_tensors transformers_version";

bool is_listed(std::string_view list, std::string_view key) { return std::ranges::count(split(list, ' '), key) > 0; }

/// A file that names no class has just the steps that it gives values for.
Json defaults_for(const ProcessorClass* known, const Json& given) {
  if (known == nullptr) {
    return {{"do_center_crop", given.contains("crop_size")}, {"do_normalize", given.contains("image_mean")}};
  }
  Json defaults = Json::parse(known->defaults);
  defaults.emplace("default_to_square", true);
  return defaults;
}

/// The keys that count, over the defaults. Nothing if the file has one whose effect is unknown.
std::optional<Json> keys_in_force(const ProcessorClass* known, const Json& given, const StatementWriter& say) {
  Json processor = defaults_for(known, given);
  for (const auto& [key, value] : given.items()) {
    if (is_listed(kCommonKeys, key) || key == "default_to_square" || processor.contains(key)) {
      processor[key] = value;
      continue;
    }
    if (key == "do_flip_channels") {  // MobileViT's first files have this misspelling of its default.
      if (value == processor.value("do_flip_channel_order", false)) continue;
    } else if (is_listed(kInertKeys, key) || (known != nullptr && is_listed(kSpecialKeys, key)) || value == false) {
      continue;
    }
    say.cannot(kScalingSettings, fmt::format("the key {}", excerpt(key)));
    return {};
  }
  for (const std::string_view step : split(known != nullptr ? known->skipped : "", ' '))
    processor[std::string(step)] = false;
  return processor;
}

void read_processor_filter(const Json& processor, const StatementWriter& say) {
  constexpr std::array kFilters{"pillow-nearest", "pillow-lanczos", "pillow-bilinear", "pillow-bicubic"};
  if (!processor.value("do_resize", true) || !processor.contains("resample")) return;
  const Json& filter = processor["resample"];
  if (filter.is_number_unsigned() && filter < kFilters.size()) return say("resample", kFilters[filter.get<size_t>()]);
  say.cannot("resample", fmt::format("the resampling filter {}", filter.dump()));
}

/// A number, or a list of them, with `change` applied to each.
Json each_changed(Json numbers, double (*change)(double)) {
  for (Json& number : numbers) number = change(number);
  return numbers;
}

void read_processor_scaling(const Json& processor, const StatementWriter& say) {
  const bool rescales = processor.value("do_rescale", true);
  const bool normalizes = processor.value("do_normalize", true);
  say("channel-order", processor.value("do_flip_channel_order", false) ? "bgr" : "rgb");
  say("divisor", fmt::format("{:.7g}", rescales ? 1 / processor.value("rescale_factor", 1 / 255.0) : 1));

  // EfficientNet's may subtract 1 after rescaling, and divide by the deviation once more at the end.
  const bool shifts = rescales && processor.value("rescale_offset", false);
  const bool divides = processor.value("include_top", false);
  const Json mean = normalizes ? processor.at("image_mean") : Json(0);
  if (normalizes || shifts) say("mean", shifts ? each_changed(mean, [](double x) { return x + 1; }) : mean);
  if (!normalizes && !divides) return;
  const Json& deviation = processor.at("image_std");
  say("std", normalizes && divides ? each_changed(deviation, [](double x) { return x * x; }) : deviation);
}

}  // namespace

void read_processor(const Json& given, const std::string& model_type, const StatementWriter& say) {
  const std::string name = given.value("image_processor_type", given.value("feature_extractor_type", model_type));
  const ProcessorClass* known = find_processor_class(name);
  if (known == nullptr && !name.empty()) {
    return say.cannot(kScalingSettings, fmt::format("the pre-processing of {}", excerpt(name)));
  }
  const std::optional<Json> processor = keys_in_force(known, given, say);
  if (!processor) return;
  read_processor_geometry(*processor, known != nullptr ? known->rule : SizeRule::plain, say);
  read_processor_filter(*processor, say);
  const auto has = [&](std::string_view key) { return given.contains(key); };
  if (known != nullptr || std::ranges::any_of(split("do_rescale rescale_factor image_mean", ' '), has)) {
    read_processor_scaling(*processor, say);
  }
}

}  // namespace tercel
