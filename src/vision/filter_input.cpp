#include "vision/filter_input.h"

namespace tercel {

Tensor FilterInput::whole(const Frame& frame) const {
  Preprocess sized = prepare;
  sized.width = scale == 1 ? 0 : frame.width() * scale;
  sized.height = scale == 1 ? 0 : frame.height() * scale;
  sized.stride = 0;
  sized.sample_range = {};  // The frame has been given it.
  sized.stretch_samples = false;
  return sized(frame);
}

std::vector<FilterInput> inputs_of(const Recipe::State& recipe) {
  std::vector<FilterInput> picture_inputs{{recipe.input, recipe.settings.preprocess}};
  for (const PicturePort& port : recipe.enlargements) {
    FilterInput input{port, picture_inputs.front().prepare, port.scale_over(recipe.trial_input)};
    input.prepare.resample = Resampling::cubic;
    input.prepare.layout = port.layout;
    input.prepare.dtype = port.dtype;
    picture_inputs.push_back(input);
  }
  return picture_inputs;
}

}  // namespace tercel
