#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>

#include "base/error.h"
#include "vision/recipe/json.h"
#include "vision/recipe/statements.h"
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

bool lists(std::string_view names, std::string_view name) {
  return std::ranges::count(pieces_of(names, ' '), name) > 0;
}

/// "RTDetrImageProcessorFast" and "rt_detr" are both "rtdetr".
std::string plain_name(std::string_view name) {
  std::string plain;
  for (const unsigned char c : name.substr(0, std::min(name.find("ImageProcessor"), name.find("FeatureExtractor")))) {
    if (std::isalnum(c)) plain += static_cast<char>(std::tolower(c));
  }
  return plain;
}

/// An object without its nulls, which stand for defaults.
Json settings_in(const Json& object) {
  Json kept = Json::object();
  kept.merge_patch(object);
  return kept;
}

/// States what one file says.
struct Speaker {
  Statements& statements;
  std::string source;

  void operator()(std::string_view name, const Json& value, std::string_view separator = ",") const {
    with_context([&] { statements.state(name, {setting_text(value, separator), source}); }, "{}", name);
  }
};

/// The share that brings `floor(kept / share)` to `whole`, which the quotient may miss by a rounding.
double crop_fraction(double kept, double whole) {
  const double share = std::min(kept / whole, 1.0);
  return std::floor(kept / share) < whole ? std::nextafter(share, 0.0) : share;
}

void read_geometry(const Json& processor, const Speaker& say) {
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

void read_processor(const Json& given, const std::string& model_type, const Speaker& say) {
  const std::string name =
      plain_name(given.value("image_processor_type", given.value("feature_extractor_type", model_type)));
  Json processor = Json::object();
  for (const ProcessorClass& known : kProcessorClasses) {
    if (lists(known.names, name)) processor = Json::parse(known.defaults);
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

void read_timm(const Json& config, const Speaker& say) {
  const Json size = config.value("input_size", Json::array());
  if (size.size() == 3) say("size", {size.at(2), size.at(1)}, "x");
  const std::string mode = config.value("crop_mode", "center");
  if (mode != "border") {
    say("fit", mode == "squash" ? "stretch" : "crop");
    say("crop-fraction", std::min(config.value("crop_pct", 0.875), 1.0));
  }
  say("resample", "pillow-" + config.value("interpolation", std::string("bicubic")));
  say("channel-order", "rgb");
  for (const char* name : {"mean", "std"}) {
    if (config.contains(name)) say(name, config[name]);
  }
}

void read_config(const Json& config, const Speaker& say) {
  Statements& statements = say.statements;
  for (const char* key : {"id2label", "label_names"}) {
    if (!statements.labels.names.empty() || !config.contains(key)) continue;
    statements.labels = {with_context([&] { return labels_from_json(config[key]); }, "{}", key), say.source};
  }
  if (config.contains("pretrained_cfg")) read_timm(config["pretrained_cfg"], say);

  if (config.value("problem_type", "") == "multi_label_classification" ||
      config.value("id2label", Json()).size() == 1) {
    say("activation", "sigmoid");
  }
  const std::string type = plain_name(config.value("model_type", ""));
  if (lists("detr tabletransformer yolos", type)) say("decoder", "detr");
  if (lists("conditionaldetr deformabledetr dfine rtdetr rtdetrv2", type)) say("decoder", "detr-sigmoid");
}

}  // namespace

void read_hugging_face_files(const std::filesystem::path& model, Statements& statements) {
  // Such common names may be another program's files, so one counts only if it mentions a key of ours.
  const auto read = [&](std::string_view name, std::string_view keys,
                        FunctionRef<void(const Json&, const Speaker&)> take) {
    std::filesystem::path path = model.parent_path() / name;
    if (!is_file(path) && model.parent_path().filename() == "onnx") path = model.parent_path().parent_path() / name;
    if (!is_file(path)) return;
    reading(path, [&] {
      const std::string text(as_utf8(read_text(path)));
      const auto mentioned = [&](std::string_view key) { return text.find(key) != std::string::npos; };
      if (std::ranges::none_of(pieces_of(keys, ' '), mentioned)) return;
      take(settings_in(parse_json_object(text)), {statements, path.string()});
    });
  };
  std::string model_type;
  read("config.json", "id2label label_names model_type pretrained_cfg", [&](const Json& config, const Speaker& say) {
    model_type = config.value("model_type", "");
    read_config(config, say);
  });
  bool has_processor = false;
  read("processor_config.json", R"("image_processor")", [&](const Json& config, const Speaker& say) {
    has_processor = config.contains("image_processor");
    if (has_processor) read_processor(config["image_processor"], model_type, say);
  });
  if (has_processor) return;
  read("preprocessor_config.json", "",
       [&](const Json& config, const Speaker& say) { read_processor(config, model_type, say); });
}

}  // namespace tercel
