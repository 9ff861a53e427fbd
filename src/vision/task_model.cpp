#include "vision/task_model.h"

#include <algorithm>
#include <utility>

#include "base/elements.h"
#include "base/float_mode.h"
#include "vision/recipe/text.h"

namespace tercel {
namespace {

/// Transformers' DETR asks which pixels are padding, and the RT-DETR of its authors what size to scale boxes to.
bool is_pixel_mask(const Port& port) { return port.name == "pixel_mask" && port.shape && port.shape->rank() == 3; }
bool is_target_size(const Port& port) { return port.name == "orig_target_sizes"; }

std::vector<Port> derived_inputs(const Network& network, const Recipe::State& recipe, const TaskOptions& options) {
  std::vector<Port> derived;
  for (const Port& port : network.inputs()) {
    const bool is_picture =
        port.name == recipe.input.name || std::ranges::count(recipe.enlargements, port.name, &PicturePort::name) > 0;
    if (is_picture || options.inputs.contains(port.name)) continue;
    require_argument(is_pixel_mask(port) || is_target_size(port),
                     "{}: input {} is {}, not a picture, and was given no value", recipe.model, excerpt(port.name),
                     describe(port));
    derived.push_back(port);
  }
  return derived;
}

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
      given_(options.inputs),
      derived_(derived_inputs(network, details(), options)),
      max_batch_(largest_batch(network, details())),
      model_(std::move(network), taking_frames(options.model, recipe_)) {
  for (auto& [name, tensor] : given_) tensor = tensor.clone();
}

std::map<std::string, Tensor> TaskModel::other_inputs(int64_t width, int64_t height) const {
  std::map<std::string, Tensor> inputs = given_;
  const int64_t batch = details().trial_input.batch;
  for (const Port& port : derived_) {
    Shape shape = is_pixel_mask(port) ? Shape{batch, height, width} : Shape{batch, 2};
    for (int axis = 1; axis < 3 && is_pixel_mask(port); ++axis) {
      if ((*port.shape)[axis] != kDynamic) shape[axis] = (*port.shape)[axis];
    }
    std::vector<int64_t> values(shape.elements(), 1);
    for (size_t i = 0; i < values.size() && is_target_size(port); ++i) values[i] = i % 2 == 0 ? width : height;
    inputs[port.name] = converted(to_tensor(values, shape), port.dtype);
  }
  return inputs;
}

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
    const std::vector<Tensor> outputs = model_.run(other_inputs(width, height), frames);

    std::vector<Tensor> own(outputs.size());
    for (int image = 0; image < count; ++image) {
      std::ranges::transform(outputs, own.begin(),
                             [&](const Tensor& all) { return share_of(all, image, std::ssize(batch)); });
      take({own, mappings[first + image], image});
    }
  }
}

Tensor share_of(const Tensor& tensor, int64_t image, int64_t batch) {
  Shape shape = tensor.shape();
  if (batch == 1 || shape.rank() == 0 || shape[0] != batch) return tensor;
  shape[0] = 1;
  const size_t bytes = tensor.byte_size() / batch;
  return {tensor.dtype(), shape, Buffer::borrow(tensor.data() + image * bytes, bytes, tensor.buffer().owner())};
}

}  // namespace tercel
