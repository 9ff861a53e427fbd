#include "tercel/classifier.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/elements.h"
#include "runtime/read_network.h"
#include "vision/class_scores.h"
#include "vision/recipe/model_kind.h"
#include "vision/task_model.h"

namespace tercel {
namespace {

/// If the shape is known at loading.
void check_labels(const Recipe::State& recipe) {
  const Shape shape = recipe.trial_head().outputs[recipe.output].shape;
  if (shape.rank() > 0 && !contains(shape, kDynamic)) recipe.labels.check_count(shape.elements());
}

/// `place` is the picture's in a list, if it is in one.
std::vector<float> class_scores(const Recipe::State& recipe, std::span<const Tensor> outputs,
                                std::optional<size_t> place) {
  const Tensor& output = outputs[recipe.output];
  with_context([&] { check_scores(recipe, output.shape()); }, "{}", recipe.model);
  recipe.labels.check_count(output.shape().elements());
  std::vector<float> scores = to_vector<float>(output);
  if (std::ranges::all_of(scores, [](float score) { return score < INFINITY; })) return scores;
  fail(ErrorCode::invalid_argument, "{}: the scores{} are not all numbers; is the scaling of the pixels right?",
       recipe.model, place ? fmt::format(" of the picture at index {}", *place) : "");
}

std::vector<Prediction> best_classes(std::vector<float> scores, const Recipe::State& recipe) {
  // Ranked before the softmax, which can round unlike scores to the same 0.
  std::vector<int> ids(scores.size());
  std::iota(ids.begin(), ids.end(), 0);
  const size_t top = std::min<size_t>(ids.size(), recipe.settings.top);
  std::ranges::partial_sort(ids, ids.begin() + top, {}, [&](int id) { return std::pair(-scores[id], id); });
  activate(scores, recipe.settings.activation);

  std::vector<Prediction> best;
  best.reserve(top);
  for (const int id : std::span(ids).first(top)) best.push_back({id, scores[id], recipe.labels.name_of(id)});
  return best;
}

}  // namespace

Classifier::Classifier(const std::filesystem::path& path, const TaskOptions& options)
    : Classifier(read_network(path, options.model), path, options) {}

Classifier::Classifier(Network network, const std::filesystem::path& path, const TaskOptions& options)
    : task_(std::make_shared<TaskModel>(std::move(network), path, Task::classify, options)) {
  check_labels(task_->details());
}

std::vector<Prediction> Classifier::operator()(const FrameRegion& source) const {
  return std::move((*this)(std::span(&source, 1)).front());
}

std::vector<std::vector<Prediction>> Classifier::operator()(std::span<const FrameRegion> sources) const {
  const Recipe::State& recipe = task_->details();
  std::vector<std::vector<Prediction>> results;
  task_->run(sources, [&](const TaskModel::Result& result) {
    const std::optional<size_t> place = sources.size() > 1 ? std::optional(results.size()) : std::nullopt;
    results.push_back(best_classes(class_scores(recipe, result.outputs, place), recipe));
  });
  return results;
}

const Recipe& Classifier::recipe() const { return task_->recipe(); }

const Model& Classifier::model() const { return task_->model(); }

}  // namespace tercel
