#include <algorithm>

#include "base/error.h"
#include "vision/recipe/omissions.h"
#include "vision/recipe/python_literal.h"
#include "vision/recipe/statements.h"
#include "vision/recipe/text.h"
#include "vision/recipe/yaml.h"

namespace tercel {
namespace {

using UltralyticsEntries = std::map<std::string, std::string>;

/// The entries are Python literals, but the task and the head are bare words.
class UltralyticsMetadata {
 public:
  /// `file` is empty for the metadata in a model.
  UltralyticsMetadata(const UltralyticsEntries& entries, std::string file, const Network& network,
                      Statements& statements)
      : entries_(entries), file_(std::move(file)), network_(network), statements_(statements) {}

  void read() {
    // The original YOLOv5 writes no more than the names and the stride.
    const std::string_view task = get("task");
    if (task.empty()) return;
    if (std::ranges::count(split("classify detect obb pose segment", ' '), task) == 0) {
      return omit(statements_, kScalingSettings,
                  fmt::format("{} is {}, which Tercel does not implement",
                              file_.empty() ? "metadata task" : "the task in " + file_, excerpt(task)));
    }
    const auto sides = list("imgsz");
    if (sides.size() == 2) state("size", fmt::format("{}x{}", sides[1], sides[0]), "imgsz");
    suggest("channel-order=rgb divisor=255");
    if (!statements_.task) statements_.task = task == "classify" ? Task::classify : Task::detect;
    if (task == "classify") {
      suggest(sides.size() == 2 && sides[0] != sides[1] ? "fit=stretch" : "fit=crop");
      return suggest("resample=pillow-bilinear");
    }
    if (is_rt_detr()) return read_rt_detr();

    suggest("fit=letterbox resample=linear");
    state("stride", std::string(get("stride")), "stride");
    if (const auto shape = list("kpt_shape"); shape.size() == 2) {
      state("keypoints", fmt::format("{}x{}", shape[0], shape[1]), "kpt_shape");
    }
    const std::string family = is_end_to_end()                    ? "end-to-end"
                               : task != "obb" && has_raw_heads() ? "yolov8-raw"
                                                                  : "yolov8";
    state("decoder", task == "pose" || task == "obb" ? fmt::format("{}-{}", family, task) : family, "task");
  }

 private:
  std::string_view get(const std::string& key) const {
    const auto entry = entries_.find(key);
    return entry == entries_.end() ? std::string_view() : trim(entry->second);
  }

  std::vector<std::string_view> list(const std::string& key) const {
    const std::string_view text = get(key);
    return split(text.size() < 2 ? text : text.substr(1, text.size() - 2), ',');
  }

  void state(std::string_view name, const std::string& value, const std::string& key) {
    const std::string entry = file_.empty() ? "metadata " + key : key;
    with_context([&] { statements_.state(name, {value, file_.empty() ? entry : file_}); }, "{}", entry);
  }

  void suggest(std::string_view settings) { statements_.suggest(settings, file_.empty() ? "metadata task" : file_); }

  int64_t row_length() const {
    if (network_.outputs().empty()) return kDynamic;
    const std::optional<Shape>& shape = network_.outputs().front().shape;
    return shape && shape->rank() == 3 ? (*shape)[2] : kDynamic;
  }

  bool has_raw_heads() const {
    return std::ranges::all_of(network_.outputs(),
                               [](const auto& port) { return port.shape && port.shape->rank() == 4; });
  }

  bool is_end_to_end() const {
    if (get("args").find("'nms': True") != std::string_view::npos) return true;
    return get("end2end").empty() ? row_length() == 6 : lowercase(get("end2end")) == "true";
  }

  /// Releases that name no head have the architecture in the description.
  bool is_rt_detr() const {
    std::string name = lowercase(get("head").empty() ? get("description") : get("head"));
    std::erase(name, '-');
    return name.find("rtdetr") != std::string::npos;
  }

  void read_rt_detr() {
    suggest("fit=stretch resample=linear");
    // With two classes, both of its layouts have rows of six.
    if (row_length() == 6 && statements_.labels.names.size() == 2) return;
    state("decoder", row_length() == 6 ? "rt-detr" : "rt-detr-scores", "task");
  }

  const UltralyticsEntries& entries_;
  std::string file_;
  const Network& network_;
  Statements& statements_;
};

/// What a model's own metadata would have in place of the file's entries, but for the names.
UltralyticsEntries entries_in(const Json& file) {
  UltralyticsEntries entries;
  for (const char* key : {"description", "end2end", "head", "stride", "task"}) entries[key] = file.value(key, "");
  for (const char* key : {"imgsz", "kpt_shape"}) {
    if (file.contains(key)) entries[key] = fmt::format("[{}]", setting_text(file[key]));
  }
  if (file.value("args", Json::object()).value("nms", "") == "true") entries["args"] = "{'nms': True}";
  return entries;
}

}  // namespace

void read_ultralytics_metadata(const Network& network, Statements& statements) {
  const UltralyticsEntries& entries = network.metadata();
  const auto has = [&](const char* key) { return entries.contains(key) && !trim(entries.at(key)).empty(); };
  if (!has("names") || !has("stride")) return;
  if (statements.labels.names.empty()) {
    const auto parse = [&] { return parse_python_labels(trim(entries.at("names"))); };
    statements.labels = {with_context(parse, "metadata names"), "metadata names"};
  }
  UltralyticsMetadata(entries, "", network, statements).read();
}

bool read_ultralytics_file(const Network& network, const std::filesystem::path& model, Statements& statements) {
  const std::filesystem::path path = model.parent_path() / "metadata.yaml";
  if (model.empty() || network.file_info().format == FileFormat::onnx || !is_file(path)) return false;
  bool is_ultralytics = false;
  reading(path, [&] {
    // So common a name may be another program's file.
    const std::string text(as_utf8(read_text(path)));
    if (text.find("names:") == std::string::npos || text.find("stride:") == std::string::npos) return;
    const Json file = parse_yaml_mapping(text);
    is_ultralytics = file.contains("names") && file.contains("stride");
    if (!is_ultralytics) return;
    if (statements.labels.names.empty()) {
      statements.labels = {with_context([&] { return labels_from_json(file["names"]); }, "names"), path.string()};
    }
    const UltralyticsEntries entries = entries_in(file);
    UltralyticsMetadata(entries, path.string(), network, statements).read();
  });
  return is_ultralytics;
}

}  // namespace tercel
