#include <algorithm>

#include "base/error.h"
#include "vision/recipe/python_literal.h"
#include "vision/recipe/statements.h"
#include "vision/recipe/text.h"

namespace tercel {
namespace {

/// Ultralytics writes Python literals, and the task and the head as bare words.
class UltralyticsMetadata {
 public:
  UltralyticsMetadata(const Network& network, Statements& statements) : network_(network), statements_(statements) {}

  void read() {
    if (get("names").empty() || get("stride").empty()) return;
    if (statements_.labels.names.empty()) {
      const auto parse = [&] { return parse_python_labels(get("names")); };
      statements_.labels = {with_context(parse, "metadata names"), "metadata names"};
    }
    // The original YOLOv5 writes no more than that.
    const std::string_view task = get("task");
    if (task.empty()) return;

    if (const auto sides = list("imgsz"); sides.size() == 2)
      state("size", fmt::format("{}x{}", sides[1], sides[0]), "imgsz");
    statements_.suggest("channel-order=rgb divisor=255", "metadata task");
    if (!statements_.task) statements_.task = task == "classify" ? Task::classify : Task::detect;
    if (task == "classify") return statements_.suggest("fit=crop resample=pillow-bilinear", "metadata task");
    if (is_rt_detr()) return read_rt_detr();

    statements_.suggest("fit=letterbox resample=linear", "metadata task");
    state("stride", std::string(get("stride")), "stride");
    if (const auto shape = list("kpt_shape"); shape.size() == 2) {
      state("keypoints", fmt::format("{}x{}", shape[0], shape[1]), "kpt_shape");
    }
    const std::string family = is_end_to_end() ? "end-to-end" : "yolov8";
    if (task == "detect" || task == "segment") state("decoder", family, "task");
    if (task == "pose" || task == "obb") state("decoder", fmt::format("{}-{}", family, task), "task");
  }

 private:
  std::string_view get(const std::string& key) const {
    const auto entry = network_.metadata().find(key);
    return entry == network_.metadata().end() ? std::string_view() : trim(entry->second);
  }

  std::vector<std::string_view> list(const std::string& key) const {
    const std::string_view text = get(key);
    return split(text.size() < 2 ? text : text.substr(1, text.size() - 2), ',');
  }

  void state(std::string_view name, const std::string& value, std::string_view key) {
    with_context([&] { statements_.state(name, {value, fmt::format("metadata {}", key)}); }, "metadata {}", key);
  }

  int64_t row_length() const {
    if (network_.outputs().empty()) return kDynamic;
    const std::optional<Shape>& shape = network_.outputs().front().shape;
    return shape && shape->rank() == 3 ? (*shape)[2] : kDynamic;
  }

  bool is_end_to_end() const {
    if (get("args").find("'nms': True") != std::string_view::npos) return true;
    return get("end2end").empty() ? row_length() == 6 : get("end2end") == "True";
  }

  /// Releases that name no head have the architecture in the description.
  bool is_rt_detr() const {
    std::string name = lowercase(get("head").empty() ? get("description") : get("head"));
    std::erase(name, '-');
    return name.find("rtdetr") != std::string::npos;
  }

  void read_rt_detr() {
    statements_.suggest("fit=stretch resample=linear", "metadata task");
    // With two classes, both of its layouts have rows of six.
    if (row_length() == 6 && statements_.labels.names.size() == 2) return;
    state("decoder", row_length() == 6 ? "rt-detr" : "rt-detr-scores", "task");
  }

  const Network& network_;
  Statements& statements_;
};

}  // namespace

void read_ultralytics_metadata(const Network& network, Statements& statements) {
  UltralyticsMetadata(network, statements).read();
}

}  // namespace tercel
