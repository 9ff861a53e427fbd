#include <algorithm>

#include "base/error.h"
#include "vision/recipe/image_processor.h"
#include "vision/recipe/json.h"
#include "vision/recipe/processor_classes.h"
#include "vision/recipe/statements.h"
#include "vision/recipe/text.h"

namespace tercel {
namespace {

/// An object without its nulls, which stand for defaults.
Json settings_in(const Json& object) {
  Json kept = Json::object();
  kept.merge_patch(object);
  return kept;
}

void read_timm_geometry(const Json& config, const StatementWriter& say) {
  const Json size = config.value("input_size", Json{3, 224, 224});
  say("size", {size.at(2), size.at(1)}, "x");
  const std::string mode = config.value("crop_mode", "center");
  const double share = config.value("crop_pct", 0.875);
  if (mode != "center" && mode != "squash") return say.cannot("fit", fmt::format("the crop_mode {}", excerpt(mode)));
  if (share > 1) return say.cannot("fit", fmt::format("a crop_pct of {}", share));
  say("crop-fraction", share);
  // For that, timm rounds the picture's new sides in another way.
  if (mode == "center" && size[1] != size[2]) return say.cannot("fit", "a centre crop that is not square");
  say("fit", mode == "squash" ? "stretch" : "crop");
}

/// Keys that are left out have timm's defaults.
void read_timm(const Json& config, const StatementWriter& say) {
  read_timm_geometry(config, say);
  const std::string filter = config.value("interpolation", "bicubic");
  if (filter == "nearest" || filter == "bilinear" || filter == "bicubic" || filter == "lanczos") {
    say("resample", "pillow-" + filter);
  } else {
    say.cannot("resample", fmt::format("the interpolation {}", excerpt(filter)));
  }
  say("channel-order", "rgb");
  say("divisor", 255);
  say("mean", config.value("mean", Json{0.485, 0.456, 0.406}));
  say("std", config.value("std", Json{0.229, 0.224, 0.225}));
}

void read_config(const Json& config, const StatementWriter& say) {
  Statements& statements = say.statements;
  for (const char* key : {"id2label", "label_names"}) {
    if (!statements.labels.names.empty() || !config.contains(key)) continue;
    statements.labels = {with_context([&] { return labels_from_json(config[key]); }, "{}", key), say.source};
  }
  if (config.contains("pretrained_cfg")) {
    read_timm(config["pretrained_cfg"], say);
  } else if (config.contains("architecture") && config.contains("input_size")) {
    read_timm(config, say);  // Its first files have the same keys at the top.
  }

  if (config.value("problem_type", "") == "multi_label_classification" ||
      config.value("id2label", Json()).size() == 1) {
    say("activation", "sigmoid");
  }
  const std::string type = config.value("model_type", "");
  if (is_among("detr tabletransformer yolos", type)) say("decoder", "detr");
  if (is_among("conditionaldetr deformabledetr dfine rtdetr rtdetrv2", type)) say("decoder", "detr-sigmoid");
}

}  // namespace

void read_hugging_face_files(const std::filesystem::path& model, Statements& statements) {
  // Such common names may be another program's files, so one counts only if it mentions a key of ours.
  const auto read = [&](std::string_view name, std::string_view keys,
                        FunctionRef<void(const Json&, const StatementWriter&)> take) {
    std::filesystem::path path = model.parent_path() / name;
    if (!is_file(path) && model.parent_path().filename() == "onnx") path = model.parent_path().parent_path() / name;
    if (!is_file(path)) return;
    reading(path, [&] {
      const std::string text(as_utf8(read_text(path)));
      const auto mentioned = [&](std::string_view key) { return text.find(key) != std::string::npos; };
      if (std::ranges::none_of(split(keys, ' '), mentioned)) return;
      take(settings_in(parse_json_object(text)), {statements, path.string()});
    });
  };
  std::string model_type;
  read("config.json", "id2label label_names model_type pretrained_cfg crop_pct",
       [&](const Json& config, const StatementWriter& say) {
         model_type = config.value("model_type", "");
         read_config(config, say);
       });
  bool has_processor = false;
  read("processor_config.json", R"("image_processor")", [&](const Json& config, const StatementWriter& say) {
    has_processor = config.contains("image_processor");
    if (has_processor) read_processor(config["image_processor"], model_type, say);
  });
  if (has_processor) return;
  read("preprocessor_config.json", "",
       [&](const Json& config, const StatementWriter& say) { read_processor(config, model_type, say); });
}

}  // namespace tercel
