#pragma once

#include <set>

#include "tercel/detector.h"
#include "vision/task_model.h"

namespace tercel {

/// From a detector's outputs to the objects in the frame.
class DetectionReader {
 public:
  /// Without `own_decoder`, throws unless the recipe has one that suits the model.
  explicit DetectionReader(Recipe recipe, Decoder own_decoder = {});

  std::vector<Detection> operator()(const TaskModel::Result& result, float min_score) const;

 private:
  std::vector<Detection> select(Decoded decoded, const FrameMapping& mapping, float min_score) const;

  Recipe recipe_;
  Decoder own_decoder_;
  std::set<int> classes_;
  bool is_decoder_inferred_;
};

}  // namespace tercel
