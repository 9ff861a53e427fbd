#include "presets/try_presets.h"

#include <algorithm>
#include <array>
#include <fstream>
#include <nlohmann/json.hpp>

#include "failure.h"
#include "files.h"
#include "media/libav.h"
#include "presets/merit.h"
#include "tercel/error.h"

namespace tercel::cli {
namespace {

constexpr std::array kScalingSettings{"preset", "divisor", "mean", "std"};

struct Trial {
  std::string_view preset;  ///< Empty for the scaling that the model has without one.
  Merit merit;
};

/// Leaves out, and reports, the pictures that cannot be read. If any has a class, it also leaves out those that have
/// none.
std::vector<Sample> usable(std::vector<Sample> samples, const std::string& folder, int& status) {
  const auto has_class = [](const Sample& sample) { return !sample.classes.empty(); };
  if (std::ranges::any_of(samples, has_class)) {
    if (const std::size_t count = std::erase_if(samples, std::not_fn(has_class)); count > 0)
      report(fmt::format("{}: left out {} of the pictures, whose folders are named after no class", folder, count));
  }
  std::erase_if(samples, [&](const Sample& sample) {
    const std::string fault = fault_of([&] { sample.read(); });
    if (fault.empty()) return false;
    report(fmt::format("{}: {}", sample.path, fault));
    status = kExitFailure;
    return true;
  });
  if (samples.empty()) fail("{}: none of the pictures can be read", printable(folder));
  return samples;
}

template <class Recognizer>
std::vector<Trial> run_trials(const Network& network, const std::string& path, const Recipe& recipe,
                              TaskOptions options, const std::vector<Sample>& samples) {
  std::vector<Trial> trials;
  std::vector<Preprocess> tried;
  const std::vector<std::string_view> names = recipe.presets();
  std::size_t failures = 0;
  const auto add_trial = [&](std::string_view preset) {
    options.preset = preset;
    const Recognizer task(network, path, options);
    if (std::ranges::count(tried, task.recipe().preprocess()) > 0) return;
    tried.push_back(task.recipe().preprocess());
    Trial& trial = trials.emplace_back(Trial{preset});
    try {
      trial.merit = merit_of(task, samples);
    } catch (const Error& error) {
      // A wrong scaling can make nonsense of the outputs, but a fault that all have is the model's.
      if (error.code() != ErrorCode::invalid_argument || ++failures == names.size()) throw;
    }
  };
  for (const std::string_view preset : names) add_trial(preset);
  fault_of([&] { add_trial(""); });  // Most models have no scaling of their own.
  std::ranges::stable_sort(trials, std::greater(), &Trial::merit);
  return trials;
}

void print_trials(const std::vector<Trial>& trials, const std::vector<Sample>& samples) {
  constexpr std::size_t kEnough = 30;
  const bool has_classes = !samples.front().classes.empty();
  fmt::print("presets on {} picture{}, by {}\n", samples.size(), samples.size() == 1 ? "" : "s",
             has_classes ? "the share that get their folder's class, and that class's mean score"
                         : "how sure and steady the answers are");
  for (const auto& [preset, merit] : trials) {
    const std::string right = has_classes ? fmt::format("{:3.0f}%  ", 100 * merit.right) : "";
    fmt::print("  {:<9}  {}{:.3f}\n", preset.empty() ? "(its own)" : preset, right, merit.score);
  }
  if (!has_classes) fmt::print("The order is surer if the pictures are in sub-folders that are named after classes.\n");
  if (samples.size() < kEnough) fmt::print("With fewer than {} pictures, the first may be wrong.\n", kEnough);
}

/// Whether the first did better than the second, by more than rounding.
bool has_winner(const std::vector<Trial>& trials) {
  constexpr double kLeastLead = 1e-4;
  if (trials.size() == 1) return true;
  const Merit &first = trials[0].merit, &second = trials[1].merit;
  return first.right > second.right || first.score > std::max(second.score, 0.0) + kLeastLead;
}

/// Writes the preset and the flags into the recipe file, and keeps what else it has.
void save_preset(const std::filesystem::path& path, std::string_view preset, Settings settings) {
  using Json = nlohmann::ordered_json;
  std::ifstream older(path);
  Json recipe = std::filesystem::exists(path) ? Json::parse(older, nullptr, false) : Json::object();
  if (!recipe.is_object())
    fail("writing it would lose its comments or its encoding; add \"preset\": \"{}\" yourself", preset);
  for (const char* outranking : kScalingSettings) recipe.erase(outranking);
  for (const char* outranking : {"channel-order", "channel_order"}) recipe.erase(outranking);
  if (settings.contains("labels"))
    settings["labels"] = std::filesystem::proximate(settings["labels"], absolute(path).parent_path());
  recipe["preset"] = preset;
  for (const auto& [name, value] : settings) {
    std::string underscored = name;
    std::ranges::replace(underscored, '-', '_');
    recipe.erase(underscored);
    recipe[name] = value;
  }
  const std::string text = recipe.dump(2) + '\n';
  PendingFile file(path);
  file.write({std::as_bytes(std::span(text))});
  file.commit();
}

}  // namespace

int try_presets(const Network& network, const ModelArguments& model, const InspectArguments& arguments) {
  for (const char* name : kScalingSettings) {
    if (arguments.settings.contains(name)) fail<UsageError>("--try finds the scaling, so leave out --{}", name);
  }
  capture_libav_log();
  TaskOptions options{.settings = arguments.settings,
                      .inputs = read_inputs(arguments.inputs, network.inputs()),
                      .model = model.options,
                      .preset = "bytes-rgb"};  // Every input takes it.
  const Recipe recipe(network, model.path, arguments.task, options);
  if (recipe.task() == Task::filter)
    fail("{}: --try ranks the presets of classifiers and detectors, and this is a filter", printable(model.path));

  int status = 0;
  const std::string& folder = *arguments.sample_folder;
  const std::vector<Sample> samples = usable(list_samples(folder, recipe.labels()), folder, status);
  const bool classifies = recipe.task() == Task::classify;
  // Weak answers tell poor presets apart too.
  options.settings.try_emplace(classifies ? "top" : "score", classifies ? "20" : "0.1");
  const auto run = classifies ? run_trials<Classifier> : run_trials<Detector>;
  const std::vector<Trial> trials = run(network, model.path, recipe, options, samples);
  print_trials(trials, samples);
  if (!arguments.save) return status;
  if (trials.front().preset.empty()) {
    fmt::print("the model's own scaling is the best, so no preset is saved\n");
    return status;
  }

  if (!has_winner(trials)) fail("{}: these pictures single out no preset, so none is saved", printable(folder));
  const std::filesystem::path path = recipe_file_of(model.path);
  with_context(printable(path.native()), [&] { save_preset(path, trials.front().preset, arguments.settings); });
  fmt::print("saved the preset {} in {}\n", trials.front().preset, printable(path.native()));
  return status;
}

}  // namespace tercel::cli
