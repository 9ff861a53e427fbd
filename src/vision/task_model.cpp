#include "vision/task_model.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/float_mode.h"
#include "vision/batch.h"

namespace tercel {
namespace {

/// A dynamic batch is only used if every output is seen to follow it, and only while its images are small: large ones
/// keep the threads busy alone, and would push one another out of the cache.
int64_t largest_batch(const Network& network, const Recipe::State& recipe) {
  if (recipe.input.batch != kDynamic) return recipe.input.batch;
  constexpr int64_t kMaxPixels = 1 << 20, kMaxImages = 16;
  PicturePort trial = recipe.trial_input;
  trial.batch = std::min(kMaxPixels / (trial.width * trial.height), kMaxImages);
  if (trial.batch < 2 || network.inputs().size() > 1 || recipe.task == Task::filter) return 1;
  const auto has_batch = [](const std::vector<Port>& ports, int64_t batch) {
    return std::ranges::all_of(
        ports, [&](const Port& port) { return port.shape && port.shape->rank() > 0 && (*port.shape)[0] == batch; });
  };
  return has_batch(recipe.trial_outputs, 1) && has_batch(outputs_given(network, trial), trial.batch) ? trial.batch : 1;
}

ModelOptions taking_frames(ModelOptions options, const Recipe& recipe) {
  if (recipe.task() != Task::filter) options.preprocess[recipe.input()] = recipe.preprocess();
  options.keep_on_device = false;  // Results are decoded on the host.
  return options;
}

}  // namespace

TaskModel::TaskModel(Network network, const std::filesystem::path& path, Task task, const TaskOptions& options)
    : recipe_(network, path, task, options),
      other_inputs_(with_context([&] { return OtherInputs(network, details(), options); }, "{}", details().model)),
      max_batch_(largest_batch(network, details())),
      model_(std::move(network), taking_frames(options.model, recipe_)) {}

void TaskModel::run(std::span<const FrameRegion> sources, FunctionRef<void(const Result&)> take) const {
  const StandardFloatMode mode;
  std::vector<FrameMapping> mappings;
  mappings.reserve(sources.size());
  for (const FrameRegion& source : sources) mappings.push_back(recipe_.preprocess().mapping(source));

  for (size_t first = 0, count = 0; first < sources.size(); first += count) {
    const int width = mappings[first].width, height = mappings[first].height;
    const auto joins = [&](size_t i) {
      return i < sources.size() && mappings[i].width == width && mappings[i].height == height;
    };
    for (count = 1; count < max_batch_ && joins(first + count);) ++count;

    std::map<std::string, std::vector<FrameRegion>> frames;
    std::vector<FrameRegion>& batch = frames[recipe_.input()];
    batch.assign(sources.begin() + first, sources.begin() + first + count);
    if (details().input.batch != kDynamic) batch.resize(max_batch_, sources[first]);
    const std::vector<Tensor> outputs = model_.run(other_inputs_.for_size(width, height), frames);

    std::vector<Tensor> own(outputs.size());
    for (int image = 0; image < count; ++image) {
      std::ranges::transform(outputs, own.begin(),
                             [&](const Tensor& all) { return share_of(all, image, std::ssize(batch)); });
      take({own, mappings[first + image], image});
    }
  }
}

}  // namespace tercel
