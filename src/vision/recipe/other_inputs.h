#pragma once

#include <map>
#include <string>
#include <vector>

#include "vision/recipe/recipe_state.h"

namespace tercel {

/// The values of a model's inputs that are not pictures: the caller's, and those that follow from the image's size.
class OtherInputs {
 public:
  /// Throws if an input is of neither kind.
  OtherInputs(const Network& network, const Recipe::State& recipe, const TaskOptions& options);

  std::map<std::string, Tensor> for_size(int64_t width, int64_t height) const;

 private:
  std::map<std::string, Tensor> given_;
  std::vector<Port> derived_;
  int64_t batch_;
};

/// Transformers' DETR and its kin ask which pixels are padding.
bool is_pixel_mask(const Port& port);

}  // namespace tercel
