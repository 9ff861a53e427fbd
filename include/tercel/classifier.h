#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tercel/export.h"
#include "tercel/frame.h"
#include "tercel/recipe.h"

namespace tercel {

struct Prediction {
  int class_id = 0;
  float score = 0;
  std::string label;  ///< Empty if the class has no name.
};

/// Says what a picture shows. Any number of threads may use one classifier; copies share it.
///
///     const tercel::Classifier classify("resnet.onnx", {.preset = "imagenet"});
///     std::puts(classify(frame).front().label.c_str());
class TERCEL_API Classifier {
 public:
  explicit Classifier(const std::filesystem::path& path, const TaskOptions& options = {});

  /// `path` is the network's file, or empty if it has none.
  Classifier(Network network, const std::filesystem::path& path, const TaskOptions& options = {});

  /// The likeliest classes, best first: as many as the setting "top".
  std::vector<Prediction> operator()(const FrameRegion& source) const;

  /// The same for each region, of one frame or of many, in batches if the model allows.
  std::vector<std::vector<Prediction>> operator()(std::span<const FrameRegion> sources) const;

  const Recipe& recipe() const;
  const Model& model() const;

 private:
  std::shared_ptr<const class TaskModel> task_;
};

}  // namespace tercel
