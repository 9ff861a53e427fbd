#include "vision/recipe/guesses.h"

#include <algorithm>
#include <initializer_list>

#include "base/error.h"
#include "vision/recipe/text.h"

namespace tercel {
namespace {

using State = Recipe::State;

/// Takes back the settings that were not written for Tercel.
void retract(Statements& statements, std::initializer_list<std::string_view> names) {
  std::erase_if(statements.settings,
                [&](const auto& entry) { return !entry.second.firm && std::ranges::count(names, entry.first) > 0; });
}

void guess_by_family(const State& recipe, const Statements& statements, Statements& guesses) {
  const std::vector<const DecoderKind*> likely = likely_decoders(recipe.trial_head());
  const DecoderKind* named = statements.parsed().decoder;
  if (named == nullptr && likely.size() != 1) return;
  const DecoderKind& family = named != nullptr ? *named : *likely.front();
  guesses.suggest(family.usual_input, kGuess);
  // The caller's own decoder may need suppression where the family's does not.
  if (named == nullptr && statements.has("decoder")) return;
  guesses.state("decoder", {std::string(family.name), kGuess});
  guesses.suggest(family.usual_selection, kDefault);
}

/// A mean such as 127.5 makes no sense for pixels that run to 1.
bool has_mean_in_levels(const Statements& statements) {
  return std::ranges::max(statements.parsed().preprocess.mean) > 1;
}

/// What is customary for the task, or for the detector's family.
void guess_by_task(const State& recipe, Statements& statements) {
  Statements guesses;
  if (recipe.task == Task::classify) {
    guesses.suggest("fit=crop resample=pillow-bilinear", kGuess);
    if (recipe.input.channels == 3) guesses.suggest("mean=0.485,0.456,0.406 std=0.229,0.224,0.225", kGuess);
    guesses.suggest("top=5 activation=auto", kDefault);
  } else if (recipe.task == Task::detect) {
    guess_by_family(recipe, statements, guesses);
    guesses.suggest("fit=stretch resample=linear", kGuess);
    guesses.suggest("score=0.5 nms=same-class iou=0.45 max-detections=300", kDefault);
  } else {
    guesses.suggest("size=frame", kDefault);
  }
  guesses.suggest("channel-order=rgb divisor=255", kGuess);

  if (recipe.input.channels == 1) retract(guesses, {"channel-order", "mean", "std"});
  if (recipe.input.dtype == DType::u8) {
    retract(statements, {"divisor", "mean", "std"});
    statements.suggest("divisor=1", kDefault);
  }
  // One who gives a part of the scaling has given all of it: the rest stays neutral.
  if (statements.has("divisor") || statements.has("mean") || statements.has("std")) {
    retract(guesses, {"divisor", "mean", "std"});
    if (has_mean_in_levels(statements)) statements.suggest("divisor=1", kGuess);
    statements.suggest("divisor=255", kDefault);
  }
  statements.settings.merge(guesses.settings);
}

void guess_size(const State& recipe, Statements& statements) {
  const PicturePort& input = recipe.input;
  if (!input.takes_any_size()) {
    retract(statements, {"size", "stride"});
    const auto fit = statements.settings.find("fit");
    if (fit != statements.settings.end() && !fit->second.firm && fit->second.value == "short-side") {
      fit->second.value = "stretch";
    }
  }
  const PicturePort usual = input.settled(1, usual_side(recipe.task), usual_side(recipe.task));
  const bool fixed = input.width != kDynamic && input.height != kDynamic;
  statements.suggest(fmt::format("size={}x{}", usual.width, usual.height), fixed ? kShape : kGuess);

  const Preprocess wanted = statements.parsed().preprocess;
  const PicturePort actual = input.settled(1, wanted.width, wanted.height);
  require_argument(actual.width == wanted.width && actual.height == wanted.height,
                   "input {} is {}, which does not fit the size {}", excerpt(input.name),
                   describe({input.name, input.dtype, input.shape()}), statements.settings.at("size").value);
}

/// The least step from the trial's size that the result keeps up with. A U-Net that halves four times has one of 16.
int natural_stride(const Network& network, const State& recipe) {
  constexpr int kLargest = 64;
  const auto result_width = [](const std::vector<Port>& outputs) {
    return outputs.empty() ? 0 : PicturePort::from(outputs.front()).value_or(PicturePort()).width;
  };
  const PicturePort& trial = recipe.trial_input;
  const int64_t scale = result_width(recipe.trial_outputs) / trial.width;
  for (int stride = 1; stride <= kLargest && scale > 0; stride *= 2) {
    const PicturePort larger = recipe.input.settled(1, trial.width + stride, trial.height + stride);
    if (result_width(outputs_given(network, larger)) == scale * larger.width) return stride;
  }
  return 1;
}

void guess_tiling(const Network& network, const State& recipe, Statements& statements) {
  if (recipe.input.takes_any_size() && !statements.has("stride")) {
    statements.suggest(fmt::format("stride={}", natural_stride(network, recipe)), kShape);
  }
  const Preprocess prepare = statements.parsed().preprocess;
  if (prepare.width != 0) {
    constexpr int kUsualOverlap = 32;
    const int side = std::min(prepare.width, prepare.height);
    statements.suggest(fmt::format("overlap={}", std::min(kUsualOverlap, side / 4)), kDefault);
  }
  if (!recipe.trial_outputs.empty() && recipe.trial_outputs.front().dtype == DType::u8 && prepare.divisor != 1) {
    statements.suggest("output-divisor=1", kDefault);
  } else if (prepare.mean == Preprocess().mean && prepare.std == Preprocess().std) {
    statements.suggest(fmt::format("output-divisor={}", prepare.divisor), kGuess);
  }
}

}  // namespace

int usual_side(std::optional<Task> task) { return task == Task::classify ? 224 : task == Task::filter ? 256 : 640; }

Task task_by_outputs(const State& recipe) {
  if (!likely_decoders(recipe.trial_head()).empty() || recipe.trial_outputs.empty()) return Task::detect;
  const Port& first = recipe.trial_outputs.front();
  if (!first.shape || first.shape->rank() == 0) return Task::detect;
  if (std::ranges::count_if(*first.shape, [](int64_t dim) { return dim > 1; }) <= 1 + (recipe.input.batch > 1)) {
    return Task::classify;
  }
  return PicturePort::from(first) ? Task::filter : Task::detect;
}

void guess_the_rest(const Network& network, const State& recipe, Statements& statements) {
  guess_by_task(recipe, statements);
  guess_size(recipe, statements);
  if (recipe.task == Task::filter) guess_tiling(network, recipe, statements);
}

}  // namespace tercel
