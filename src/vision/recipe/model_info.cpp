// The section `model_info` of an IR model's rt_info, as Intel's Model API reads it. Its pictures are BGR, from 0 to
// 255.

#include <algorithm>
#include <sstream>

#include "vision/recipe/statement_writer.h"
#include "vision/recipe/text.h"

namespace tercel {
namespace {

class ModelInfo {
 public:
  ModelInfo(const Network& network, Statements& statements)
      : network_(network), say_{statements, "metadata model_info"}, type_(lowercase(get("model_type"))) {}

  void read() {
    read_class_names();
    read_selection();
    // "YOLO" is what Ultralytics writes, for any task.
    const bool is_known = type_ == "classification" || type_ == "ssd" || type_ == "yolo" || is_yolov8();
    if (!is_known && !type_.empty()) {
      return say_.cannot(kScalingSettings, fmt::format("the model_type {}", excerpt(get("model_type"))));
    }
    if (has_yolov8_head()) say_("decoder", "yolov8");
    read_geometry();
    if (!type_.empty() || has("mean_values") || has("scale_values")) read_scaling();
    if (!type_.empty() || has("mean_values") || has("scale_values") || has("reverse_input_channels")) read_order();
  }

 private:
  /// An ONNX file's metadata has a space for the slash.
  std::string get(std::string_view key, std::string_view otherwise = "") const {
    for (const char separator : {'/', ' '}) {
      const auto entry = network_.metadata().find(fmt::format("model_info{}{}", separator, key));
      const std::string_view text = entry == network_.metadata().end() ? "" : trim(entry->second);
      if (!text.empty() && text != "None") return std::string(text);
    }
    return std::string(otherwise);
  }

  bool has(std::string_view key) const { return !get(key).empty(); }

  bool flag(std::string_view key, bool otherwise = false) const {
    const std::string text = get(key, otherwise ? "YES" : "NO");
    const bool is_set = text == "YES" || text == "True";
    require_argument(is_set || text == "NO" || text == "False", "{}: expected YES or NO, got {}", key, excerpt(text));
    return is_set;
  }

  std::vector<std::string> words(std::string_view key, std::string_view otherwise = "") const {
    std::istringstream text(get(key, otherwise));
    return {std::istream_iterator<std::string>(text), {}};
  }

  void state_if_given(std::string_view name, std::string_view key) const {
    if (has(key)) say_(name, get(key));
  }

  /// Model API's YOLOv5 is the one with YOLOv8's head.
  bool is_yolov8() const { return type_ == "yolov5" || type_ == "yolov8" || type_ == "yolo11"; }

  std::optional<Shape> first_output() const {
    return network_.outputs().empty() ? std::nullopt : network_.outputs().front().shape;
  }

  /// Older releases of Ultralytics write "YOLOv8" for classifiers, poses and masks too.
  bool is_yolov8_detector() const { return is_yolov8() && first_output().value_or(Shape()).rank() == 3; }
  bool has_yolov8_head() const {
    return is_yolov8_detector() && has("labels") &&
           first_output().value_or(Shape())[1] == 4 + std::ssize(words("labels"));
  }

  void read_class_names() const {
    if (has("path_to_labels")) return say_.cannot("labels", "labels from the file at path_to_labels");
    if (say_.statements.labels.names.empty() && has("labels")) say_.statements.labels = {words("labels"), say_.source};
  }

  void read_selection() const {
    state_if_given("top", "topk");
    if (flag("hierarchical")) {
      say_.cannot("activation", "hierarchical classes");
    } else if (flag("multilabel")) {
      say_("activation", "sigmoid");
    }
    state_if_given("score", "confidence_threshold");
    state_if_given("iou", "iou_threshold");
    if (has("nms_execute") || has_yolov8_head()) {
      say_("nms", !flag("nms_execute", true) ? "none" : flag("agnostic_nms") ? "any-class" : "same-class");
    }
    if (has("nms_max_predictions") && flag("nms_execute", is_yolov8())) {
      const std::string most = get("nms_max_predictions");
      say_("max-detections", most == "0" ? std::to_string(kMaxCandidates) : most);
    }
  }

  void read_geometry() const {
    const bool is_ultralytics = type_ == "yolo" || is_yolov8();
    const std::string resize = get("resize_type", is_yolov8_detector()              ? "fit_to_window_letterbox"
                                                  : is_ultralytics || type_.empty() ? ""
                                                                                    : "standard");
    if (resize.empty()) return;
    if (!flag("embedded_processing")) {
      // Model API leaves a picture as it is for a model of any size. A fixed size outranks this.
      if (!is_ultralytics) say_("size", "frame");
    } else if (has("orig_width") && has("orig_height")) {
      // At this size the model's own resizing does nothing, and its boxes are in the input's pixels.
      say_("size", {get("orig_width"), get("orig_height")}, "x");
    } else {
      say_.cannot("size", "embedded_processing without orig_width and orig_height");
    }

    const std::string filter = get("interpolation_mode", "LINEAR");
    if (filter == "LINEAR" || filter == "CUBIC") {
      say_("resample", lowercase(filter));
    } else {
      say_.cannot("resample", fmt::format("the interpolation_mode {}", excerpt(filter)));
    }

    if (resize == "standard") return say_("fit", "stretch");
    if (resize != "fit_to_window" && resize != "fit_to_window_letterbox") {
      return say_.cannot("fit", fmt::format("the resize_type {}", excerpt(resize)));
    }
    say_("fit", "letterbox");
    say_("anchor", resize == "fit_to_window" ? "top-left" : "center");
    say_("fill", get("pad_value", is_yolov8() ? "114" : "0"));
  }

  void read_scaling() const {
    const std::string type = get("input_dtype", "u8");
    if (type != "u8") return say_.cannot(kScalingSettings, fmt::format("the input_dtype {}", excerpt(type)));
    if (flag("embedded_processing")) return say_("divisor", 1);
    const std::string mode = get("intensity_mode", "none");
    if (mode != "none" && mode != "scale_to_unit") {
      return say_.cannot(kScalingSettings, fmt::format("the intensity_mode {}", excerpt(mode)));
    }
    const std::vector<std::string> mean = words("mean_values");
    const std::vector<std::string> scales = words("scale_values", is_yolov8() ? "255" : "");
    if (mode == "none" && mean.empty() && scales.size() == 1) return say_("divisor", scales.front());
    say_("divisor", mode == "none" ? "1" : get("intensity_max_value", "255"));
    if (!mean.empty()) say_("mean", mean);
    if (!scales.empty()) say_("std", scales);
  }

  void read_order() const {
    const bool reverses = !flag("embedded_processing") && flag("reverse_input_channels", is_yolov8());
    if (!has("otx_version") && !has("task_type")) return say_("channel-order", reverses ? "rgb" : "bgr");
    // OpenVINO's Training Extensions give Model API the order that a model was trained with, which is mostly RGB.
    omit(say_.statements, "channel-order",
         fmt::format("{} does not say the order of the channels, which is {} if the model was trained on RGB pictures",
                     say_.source, reverses ? "bgr" : "rgb"));
  }

  const Network& network_;
  StatementWriter say_;
  std::string type_;
};

}  // namespace

void read_model_info(const Network& network, Statements& statements) {
  with_context([&] { ModelInfo(network, statements).read(); }, "metadata model_info");
}

}  // namespace tercel
