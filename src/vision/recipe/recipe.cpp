#include <algorithm>
#include <utility>

#include "base/error.h"
#include "vision/recipe/recipe_state.h"
#include "vision/recipe/statements.h"
#include "vision/recipe/text.h"

namespace tercel {
namespace {

using State = Recipe::State;

constexpr const char* kCaller = "caller";
constexpr const char* kGuess = "guess";
constexpr const char* kShape = "input's shape";
constexpr const char* kDefault = "default";

/// The side that most models of a task were trained on.
int usual_side(std::optional<Task> task) { return task == Task::classify ? 224 : task == Task::filter ? 256 : 640; }

void read_options(const TaskOptions& options, Statements& statements) {
  if (!options.labels.empty()) statements.labels = {options.labels, kCaller};
  for (const auto& setting : options.settings) {
    if (setting.first != "labels") {
      const auto state = [&] { statements.state(setting.first, {setting.second, kCaller, true}); };
      with_context(state, "setting {}", excerpt(setting.first));
    } else if (options.labels.empty()) {
      statements.labels = read_labels(setting.second);
    }
  }
}

Statements gather(const Network& network, const std::filesystem::path& path, const std::string& model,
                  const TaskOptions& options) {
  Statements statements;
  read_options(options, statements);
  if (!path.empty()) read_recipe_file(path, statements);
  read_own_metadata(network, model, statements);
  with_context([&] { read_ultralytics_metadata(network, statements); }, "{}", model);
  if (!path.empty()) read_hugging_face_files(path, statements);
  return statements;
}

Settings parsed(const Statements& statements) {
  Settings settings;
  for (const auto& [name, statement] : statements.settings) apply_setting(name, statement.value, settings);
  return settings;
}

/// Of several pictures, the smallest is the frame and the others are its enlargements.
void find_pictures(const Network& network, const TaskOptions& options, State& recipe) {
  require_argument(!network.inputs().empty(), "the model has no input");
  std::vector<PicturePort> pictures;
  for (const Port& port : network.inputs()) {
    const std::optional<PicturePort> picture = PicturePort::from(port);
    if (picture && !options.inputs.contains(port.name)) pictures.push_back(*picture);
  }
  const Port& first = network.inputs().front();
  require_argument(!pictures.empty(),
                   "input {} is {}, but a picture is NCHW or NHWC, floating or u8, with 1 or 3 channels",
                   excerpt(first.name), describe(first));
  const auto smallest = std::ranges::min_element(pictures, {}, &PicturePort::width);
  recipe.input = *smallest;
  pictures.erase(smallest);
  recipe.enlargements = std::move(pictures);
}

Task task_by_outputs(const State& recipe) {
  if (!likely_decoders(recipe.trial_head()).empty() || recipe.trial_outputs.empty()) return Task::detect;
  const Port& first = recipe.trial_outputs.front();
  if (!first.shape || first.shape->rank() == 0) return Task::detect;
  if (std::ranges::count_if(*first.shape, [](int64_t dim) { return dim > 1; }) <= 1 + (recipe.input.batch > 1)) {
    return Task::classify;
  }
  return PicturePort::from(first) ? Task::filter : Task::detect;
}

/// Takes back the settings that were not written for Tercel.
void retract(Statements& statements, std::initializer_list<std::string_view> names) {
  std::erase_if(statements.settings,
                [&](const auto& entry) { return !entry.second.firm && std::ranges::count(names, entry.first) > 0; });
}

void guess_by_family(const State& recipe, const Statements& statements, Statements& guesses) {
  const std::vector<const DecoderKind*> likely = likely_decoders(recipe.trial_head());
  const DecoderKind* named = parsed(statements).decoder;
  if (named == nullptr && likely.size() != 1) return;
  const DecoderKind& family = named != nullptr ? *named : *likely.front();
  guesses.suggest(family.usual_input, kGuess);
  // The caller's own decoder may need suppression where the family's does not.
  if (named == nullptr && statements.has("decoder")) return;
  guesses.state("decoder", {std::string(family.name), kGuess});
  guesses.suggest(family.usual_selection, kDefault);
}

/// What is customary for the task, or for the detector's family.
void guess(const State& recipe, Statements& statements) {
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
    statements.suggest("divisor=255", kDefault);
  }
  statements.settings.merge(guesses.settings);
}

void settle_size(const State& recipe, Statements& statements) {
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

  const Preprocess wanted = parsed(statements).preprocess;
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

void settle_filter(const Network& network, const State& recipe, Statements& statements) {
  if (recipe.input.takes_any_size() && !statements.has("stride")) {
    statements.suggest(fmt::format("stride={}", natural_stride(network, recipe)), kShape);
  }
  const Preprocess prepare = parsed(statements).preprocess;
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

void keep_those_of(Task task, Statements& statements) {
  const std::vector<Setting> own = settings_of(task);
  std::erase_if(statements.settings, [&](const auto& entry) {
    const bool foreign = std::ranges::count(own, entry.first, &Setting::name) == 0;
    require_argument(!foreign || entry.second.source != kCaller, "the setting '{}' has no bearing on the task {}",
                     entry.first, to_string(task));
    return foreign;
  });
}

std::vector<RecipeEntry> entries_of(const State& recipe, const Statements& statements) {
  std::vector<RecipeEntry> entries;
  for (const Setting& setting : settings_of(recipe.task)) {
    if (const auto found = statements.settings.find(setting.name); found != statements.settings.end()) {
      entries.push_back({found->first, found->second.value, found->second.source});
    } else if (setting.name == "labels" && !statements.labels.names.empty()) {
      entries.push_back({"labels", std::to_string(statements.labels.names.size()), statements.labels.source});
    } else if (setting.name == "decoder") {
      entries.push_back({"decoder", "", why_no_decoder(recipe.trial_head())});
    }
  }
  return entries;
}

void settle_preprocess(State& recipe) {
  const PicturePort& input = recipe.input;
  Preprocess& prepare = recipe.settings.preprocess;
  const auto is_uniform = [](const std::array<float, 3>& values) { return std::ranges::count(values, values[0]) == 3; };
  require_argument(input.channels == 3 || (is_uniform(prepare.mean) && is_uniform(prepare.std)),
                   "input {} is grey, so it takes one mean and one std", excerpt(input.name));
  if (input.channels == 1 && recipe.task == Task::filter) prepare.channels = Channels::luma;
  prepare = prepare.for_input({input.name, input.dtype, input.shape()});
}

void settle(const Network& network, std::optional<Task> task, const TaskOptions& options, Statements& statements,
            State& recipe) {
  if (!task) task = statements.task;
  find_pictures(network, options, recipe);
  recipe.settings = parsed(statements);
  const Preprocess& stated = recipe.settings.preprocess;
  recipe.trial_input = stated.width == 0 ? recipe.input.settled(1, usual_side(task), usual_side(task))
                                         : recipe.input.settled(1, stated.width, stated.height);
  recipe.trial_outputs = outputs_given(network, recipe.trial_input);
  recipe.task = task ? *task : task_by_outputs(recipe);
  require_argument(recipe.enlargements.empty() || recipe.task == Task::filter,
                   "expected a model with one input for a picture, but it has {}", recipe.enlargements.size() + 1);

  keep_those_of(recipe.task, statements);
  guess(recipe, statements);
  settle_size(recipe, statements);
  if (recipe.task == Task::filter) settle_filter(network, recipe, statements);
  recipe.settings = parsed(statements);
  settle_preprocess(recipe);
  recipe.entries = entries_of(recipe, statements);
}

}  // namespace

Head Recipe::State::trial_head() const {
  Head head{.width = trial_input.width,
            .height = trial_input.height,
            .labels = std::ssize(labels.names),
            .keypoints = settings.keypoints};
  for (const Port& port : trial_outputs) {
    Shape shape = port.shape.value_or(Shape{kDynamic});
    if (shape.rank() > 0 && shape[0] == trial_input.batch) shape[0] = 1;
    head.outputs.push_back({port.name, shape});
  }
  return head;
}

Recipe::Recipe(const Network& network, const std::filesystem::path& path, std::optional<Task> task,
               const TaskOptions& options) {
  auto state = std::make_shared<State>();
  state->model = path.empty() ? "the model" : path.string();
  Statements statements = gather(network, path, state->model, options);
  state->labels = statements.labels;
  if (state->labels.source.starts_with("metadata ")) state->labels.source.insert(0, state->model + ": ");
  with_context([&] { settle(network, task, options, statements, *state); }, "{}", state->model);
  state_ = std::move(state);
}

Task Recipe::task() const { return state_->task; }

const std::string& Recipe::input() const { return state_->input.name; }

const Preprocess& Recipe::preprocess() const { return state_->settings.preprocess; }

const std::vector<std::string>& Recipe::labels() const { return state_->labels.names; }

const std::vector<RecipeEntry>& Recipe::entries() const { return state_->entries; }

std::string Recipe::guesses() const {
  std::string flags;
  for (const auto& [name, value, source] : entries()) {
    if (source == kGuess) flags += fmt::format("{}--{} {}", flags.empty() ? "" : " ", name, value);
  }
  return flags;
}

}  // namespace tercel
