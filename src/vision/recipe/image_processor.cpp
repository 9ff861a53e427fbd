#include "vision/recipe/image_processor.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>

#include "vision/recipe/text.h"

namespace tercel {
namespace {

/// What an image processor's class takes for the keys that its file leaves out. Their `size` also shows what a bare
/// number means to the class.
struct ProcessorClass {
  std::string_view names;  ///< Of processors and of model types, in lower case and without punctuation.
  std::string_view defaults;
};

constexpr std::array kProcessorClasses{
    ProcessorClass{"vit swin swinv2", R"({"size": {"height": 224, "width": 224}, "resample": 2,
                                          "image_mean": 0.5, "image_std": 0.5})"},
    ProcessorClass{"siglip", R"({"size": {"height": 224, "width": 224}, "resample": 3,
                                 "image_mean": 0.5, "image_std": 0.5})"},
    ProcessorClass{"deit", R"({"size": {"height": 256, "width": 256}, "resample": 3, "crop_size": 224,
                               "image_mean": 0.5, "image_std": 0.5})"},
    ProcessorClass{"clip bit dinov2", R"({"size": {"shortest_edge": 224}, "resample": 3, "crop_size": 224,
                                          "image_mean": [0.48145466, 0.4578275, 0.40821073],
                                          "image_std": [0.26862954, 0.26130258, 0.27577711]})"},
    ProcessorClass{"convnext convnextv2 cvt regnet resnet", R"({"size": {"shortest_edge": 384}, "crop_pct": 0.875,
                                                                "resample": 3, "image_mean": 0.5, "image_std": 0.5})"},
    ProcessorClass{"mobilenetv1 mobilenetv2", R"({"size": {"shortest_edge": 256}, "resample": 2, "crop_size": 224,
                                                  "image_mean": 0.5, "image_std": 0.5})"},
    ProcessorClass{"mobilevit mobilevitv2", R"({"size": {"shortest_edge": 224}, "resample": 3, "crop_size": 256,
                                                "do_flip_channel_order": true})"},
    ProcessorClass{"detr conditionaldetr deformabledetr tabletransformer yolos",
                   R"({"size": {"shortest_edge": 800}, "max_size": 1333, "resample": 2,
                       "image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]})"},
    ProcessorClass{"rtdetr rtdetrv2 dfine", R"({"size": {"height": 640, "width": 640}, "resample": 2,
                                                "do_normalize": false})"},
};

/// "RTDetrImageProcessorFast" and "rt_detr" are both "rtdetr".
std::string plain_name(std::string_view name) {
  std::string plain;
  for (const unsigned char c : name.substr(0, std::min(name.find("ImageProcessor"), name.find("FeatureExtractor")))) {
    if (std::isalnum(c)) plain += static_cast<char>(std::tolower(c));
  }
  return plain;
}

/// The share that brings `floor(kept / share)` to `whole`, which the quotient may miss by a rounding.
double crop_fraction(double kept, double whole) {
  const double share = std::min(kept / whole, 1.0);
  return std::floor(kept / share) < whole ? std::nextafter(share, 0.0) : share;
}

void read_geometry(const Json& processor, const StatementWriter& say) {
  if (!processor.value("do_resize", true)) return say("size", "frame");
  const Json size = processor.value("size", Json::object());
  if (!size.is_object()) return;
  const bool proportional = size.contains("shortest_edge");
  if (!proportional && !size.contains("width")) return;
  const double width = size.at(proportional ? "shortest_edge" : "width");
  const double height = size.at(proportional ? "shortest_edge" : "height");

  if (processor.value("do_center_crop", true) && processor.contains("crop_size")) {
    const Json& crop = processor["crop_size"];
    const Json kept = crop.is_object() ? Json{crop.at("width"), crop.at("height")} : Json{crop, crop};
    say("size", kept, "x");
    say("fit", proportional ? "crop" : "stretch");
    say("crop-fraction", crop_fraction(kept[0], width));
    say("anchor", "center-floor");
  } else if (proportional && processor.contains("crop_pct")) {
    constexpr int kSmallestUncropped = 384;  // ConvNeXt's rule.
    say("size", {width, height}, "x");
    say("fit", width < kSmallestUncropped ? "crop" : "stretch");
    say("crop-fraction", width < kSmallestUncropped ? processor["crop_pct"] : Json(1));
    say("anchor", "center-floor");
  } else if (proportional) {
    say("size", {size.value("longest_edge", processor.value("max_size", double{Preprocess::kMaxSide})), height}, "x");
    say("fit", "short-side");
  } else {
    say("size", {width, height}, "x");
    say("fit", "stretch");
  }
}

}  // namespace

bool is_among(std::string_view families, std::string_view name) {
  return std::ranges::count(split(families, ' '), plain_name(name)) > 0;
}

void read_processor(const Json& given, const std::string& model_type, const StatementWriter& say) {
  const std::string name = given.value("image_processor_type", given.value("feature_extractor_type", model_type));
  Json processor = Json::object();
  for (const ProcessorClass& known : kProcessorClasses) {
    if (is_among(known.names, name)) processor = Json::parse(known.defaults);
  }
  const Json usual_size = processor.value("size", Json::object());
  processor.update(given);
  if (const Json side = processor.value("size", Json()); side.is_number()) {
    processor["size"] = usual_size;
    for (Json& each : processor["size"]) each = side;
  }
  read_geometry(processor, say);

  constexpr std::array kFilters{"pillow-nearest", "pillow-lanczos", "pillow-bilinear", "pillow-bicubic"};
  if (const size_t filter = processor.value("resample", kFilters.size()); filter < kFilters.size()) {
    say("resample", kFilters[filter]);
  }
  say("channel-order", processor.value("do_flip_channel_order", false) ? "bgr" : "rgb");
  const double divisor = processor.value("do_rescale", true) ? 1 / processor.value("rescale_factor", 1 / 255.0) : 1;
  say("divisor", fmt::format("{:.7g}", divisor));
  if (processor.value("do_normalize", true) && processor.contains("image_mean")) {
    say("mean", processor["image_mean"]);
    say("std", processor.at("image_std"));
  }
}

}  // namespace tercel
