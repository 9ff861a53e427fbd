#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/function_ref.h"
#include "vision/recipe/recipe_state.h"

namespace tercel {

/// A model with its recipe: what the tasks have in common. But for a filter's, the model takes frames directly.
class TaskModel {
 public:
  TaskModel(Network network, const std::filesystem::path& path, Task task, const TaskOptions& options);

  const Recipe& recipe() const { return recipe_; }
  const Recipe::State& details() const { return *recipe_.state_; }
  const Model& model() const { return model_; }

  /// The inputs that are not pictures, for a run on images of this size.
  std::map<std::string, Tensor> other_inputs(int64_t width, int64_t height) const;

  /// One picture's results. An output with a batch axis has only that picture on it; `image` is its place in others.
  struct Result {
    std::span<const Tensor> outputs;
    FrameMapping mapping;
    int image = 0;
  };

  /// Runs the model on the sources, in batches if it allows, and passes on their results in order.
  void run(std::span<const FrameRegion> sources, FunctionRef<void(const Result&)> take) const;

 private:
  Recipe recipe_;
  std::map<std::string, Tensor> given_;
  std::vector<Port> derived_;  ///< The inputs whose values follow from the image's size.
  int64_t max_batch_;
  Model model_;
};

/// The tensor's part for one of a batch of pictures, or all of it if it has no batch axis.
Tensor share_of(const Tensor& tensor, int64_t image, int64_t batch);

}  // namespace tercel
