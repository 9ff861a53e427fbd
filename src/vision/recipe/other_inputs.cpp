#include "vision/recipe/other_inputs.h"

#include <algorithm>

#include "base/elements.h"
#include "vision/recipe/text.h"

namespace tercel {
namespace {

/// The RT-DETR of its authors asks what size to scale boxes to.
bool is_target_size(const Port& port) { return port.name == "orig_target_sizes"; }

}  // namespace

bool is_pixel_mask(const Port& port) { return port.name == "pixel_mask" && port.shape && port.shape->rank() == 3; }

OtherInputs::OtherInputs(const Network& network, const Recipe::State& recipe, const TaskOptions& options)
    : given_(options.inputs), batch_(recipe.trial_input.batch) {
  for (auto& [name, tensor] : given_) tensor = tensor.clone();
  for (const Port& port : network.inputs()) {
    const bool is_picture =
        port.name == recipe.input.name || std::ranges::count(recipe.enlargements, port.name, &PicturePort::name) > 0;
    if (is_picture || given_.contains(port.name)) continue;
    require_argument(is_pixel_mask(port) || is_target_size(port),
                     "input {} is {}, not a picture, and was given no value", excerpt(port.name), describe(port));
    derived_.push_back(port);
  }
}

std::map<std::string, Tensor> OtherInputs::for_size(int64_t width, int64_t height) const {
  std::map<std::string, Tensor> inputs = given_;
  for (const Port& port : derived_) {
    Shape shape = is_pixel_mask(port) ? Shape{batch_, height, width} : Shape{batch_, 2};
    for (int axis = 1; axis < 3 && is_pixel_mask(port); ++axis) {
      if ((*port.shape)[axis] != kDynamic) shape[axis] = (*port.shape)[axis];
    }
    std::vector<int64_t> values(shape.elements(), 1);
    for (size_t i = 0; i < values.size() && is_target_size(port); ++i) values[i] = i % 2 == 0 ? width : height;
    inputs[port.name] = converted(to_tensor(values, shape), port.dtype);
  }
  return inputs;
}

}  // namespace tercel
