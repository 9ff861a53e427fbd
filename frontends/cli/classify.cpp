#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>
#include <utility>

#include "commands.h"
#include "failure.h"
#include "floats.h"
#include "labels.h"
#include "picture_input.h"
#include "text.h"

namespace tercel::cli {
namespace {

struct Prediction {
  std::size_t id = 0;
  float score = 0;
  std::string label;  ///< Empty if the class has no name.
};

/// Names for the classes, and where they came from. There may be none.
struct Labels {
  std::vector<std::string> names;
  std::string source;
};

Labels find_labels(const ClassifyArguments& arguments, const Network& network, const std::string& model_path) {
  if (arguments.labels) return {read_labels(*arguments.labels), *arguments.labels};
  const auto entry = network.metadata().find("tercel.labels");
  if (entry == network.metadata().end()) return {};
  const std::string source = model_path + ": metadata tercel.labels";
  return {with_context(source, [&] { return parse_labels(entry->second); }), source};
}

/// The first picture's scores in the first floating output, which must have one axis of classes.
std::vector<float> class_scores(const Model& model, const std::vector<Tensor>& outputs, std::int64_t batch) {
  const auto output = std::ranges::find_if(outputs, [](const Tensor& tensor) { return is_floating(tensor.dtype()); });
  if (output == outputs.end()) fail("expected a score for each class, but no output has a floating type");
  const std::int64_t classes = output->elements() / batch;
  if (classes == 0 || (classes > 1 && std::ranges::count(output->shape(), classes) == 0)) {
    fail("expected a score for each class, but output '{}' is {}",
         printable(model.outputs()[output - outputs.begin()].name), describe(*output));
  }
  std::vector<float> scores = to_floats(*output);
  scores.resize(classes);
  if (std::ranges::any_of(scores, [](float score) { return std::isnan(score) || score == INFINITY; })) {
    fail("the scores are not all numbers; is the scaling of the pixels right?");
  }
  return scores;
}

bool are_probabilities(const std::vector<float>& scores) {
  constexpr double kRounding = 0.02;  // Of a sum of bf16 values.
  return std::ranges::all_of(scores, [](float score) { return score >= 0 && score <= 1; }) &&
         std::abs(std::accumulate(scores.begin(), scores.end(), 0.0) - 1) < kRounding;
}

void softmax(std::vector<float>& scores) {
  const float largest = std::ranges::max(scores);
  double sum = 0;
  for (float& score : scores) {
    score = score == largest ? 1 : std::exp(score - largest);
    sum += score;
  }
  for (float& score : scores) score = static_cast<float>(score / sum);
}

std::vector<Prediction> best_classes(std::vector<float> scores, const Labels& labels,
                                     const ClassifyArguments& arguments) {
  // Labels that are one too few or many, for a background class, would all be wrong.
  if (!labels.names.empty() && labels.names.size() != scores.size()) {
    fail("{}: {} labels, but the model has {} classes", labels.source, labels.names.size(), scores.size());
  }
  // Ranked before the softmax, which can round unlike scores to the same 0.
  std::vector<std::size_t> ids(scores.size());
  std::iota(ids.begin(), ids.end(), 0);
  std::ranges::stable_sort(ids, [&](std::size_t a, std::size_t b) { return scores[a] > scores[b]; });
  ids.resize(std::min<std::size_t>(ids.size(), arguments.top));
  if (!arguments.raw && scores.size() > 1 && !are_probabilities(scores)) softmax(scores);

  std::vector<Prediction> best;
  best.reserve(ids.size());
  for (const std::size_t id : ids) best.push_back({id, scores[id], labels.names.empty() ? "" : labels.names[id]});
  return best;
}

void print_text(const std::string& source, const std::vector<Prediction>& best) {
  fmt::print("{}\n", printable(source));
  for (const auto& [id, score, label] : best) {
    fmt::print("  {:.3f}  {}\n", score, label.empty() ? fmt::format("class {}", id) : printable(label));
  }
}

void print_json(const std::string& source, const std::vector<Prediction>& best) {
  // With f32 numbers, a score is printed with the digits that it has.
  using Json =
      nlohmann::basic_json<nlohmann::ordered_map, std::vector, std::string, bool, std::int64_t, std::uint64_t, float>;
  Json classes = Json::array();
  for (const auto& [id, score, label] : best) {
    classes.push_back({{"class", id}, {"label", label.empty() ? Json() : Json(label)}, {"score", score}});
  }
  const Json line{{"source", source}, {"classes", classes}};
  fmt::print("{}\n", line.dump(-1, ' ', false, Json::error_handler_t::replace));
}

}  // namespace

int classify(const ModelArguments& model_arguments, const ClassifyArguments& arguments) {
  const std::string& path = model_arguments.path;
  Network network = load_network(model_arguments);
  const PictureInput input = with_context(path, [&] { return PictureInput(network, arguments.settings); });
  const Labels labels = find_labels(arguments, network, path);
  network.reshape({{input.name(), input.shape()}});
  const Model model(std::move(network), model_arguments.options);

  int status = 0;
  std::string guesses = input.guesses();
  for (const std::string& source : arguments.pictures) {
    Picture picture;
    try {
      picture = read_picture(source);
    } catch (const std::runtime_error& error) {
      report(error.what());
      status = kExitFailure;
      continue;
    }
    const std::vector<Tensor> outputs = model.run({{input.name(), input.prepare(picture)}});
    const std::vector<Prediction> best = best_classes(
        with_context(path, [&] { return class_scores(model, outputs, input.shape()[0]); }), labels, arguments);
    // Said once, and only with a result that it bears on.
    if (!guesses.empty()) {
      report(fmt::format("{} does not say how to prepare pictures; guessing {}", path, std::exchange(guesses, "")));
    }
    (arguments.json ? print_json : print_text)(source, best);
    std::fflush(stdout);
  }
  return status;
}

}  // namespace tercel::cli
