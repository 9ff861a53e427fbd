#include <numeric>

#include "base/elements.h"
#include "quantize/judges/kinds.h"
#include "vision/class_scores.h"

namespace tercel::quantize {
namespace {

std::vector<float> outputs_for_classes(std::span<const Tensor> outputs, const Recipe& recipe) {
  return to_vector<float>(first_image(outputs[details_of(recipe).output], recipe));
}

/// Raw scores are compared as what they would usually become.
ScoreActivation activation_for(const std::vector<float>& outputs, const Recipe& recipe) {
  const ScoreActivation stated = details_of(recipe).settings.activation;
  return settled(stated == ScoreActivation::none ? ScoreActivation::automatic : stated, outputs);
}

/// Kullback and Leibler's, in a form that also suits scores that do not add up to 1.
double divergence(std::vector<float> expected, std::vector<float> actual, ScoreActivation activation) {
  activate(expected, activation);
  activate(actual, activation);
  double total = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    const double p = std::max(expected[i], 1e-12F);
    const double q = std::max(actual[i], 1e-12F);
    total += p * std::log(p / q) - p + q;
  }
  return total;
}

class ClassJudge final : public Judge {
 public:
  explicit ClassJudge(Recipe recipe) : recipe_(std::move(recipe)) {}

 private:
  Answers answers() const override { return Answers::classes; }

  Verdict compare(std::span<const Sample> samples, Results results) const override {
    constexpr double kPointsForNat = 100.0 / 2;
    const auto best = [](const std::vector<float>& outputs) {
      return std::ranges::max_element(outputs) - outputs.begin();
    };
    double same = 0;
    double points = 0;
    for (size_t index = 0; index < samples.size(); ++index) {
      const std::vector<float> expected = outputs_for_classes(samples[index].expected, recipe_);
      const std::vector<float> actual = outputs_for_classes(results[index], recipe_);
      if (expected.empty() || actual.size() != expected.size()) continue;
      same += best(expected) == best(actual) ? 1 : 0;
      points += at_most(100, kPointsForNat * divergence(expected, actual, activation_for(expected, recipe_)));
    }
    const auto count = static_cast<double>(samples.size());
    return {same / count, std::max(points / count, kPointsForChanged * (1 - same / count)), points / count};
  }

  Recipe recipe_;
};

}  // namespace

std::unique_ptr<Judge> judge_of_classes(const Recipe& recipe, std::span<const Sample> samples) {
  // Where the scores are all alike, as those of a unit vector are, any noise would leave them so.
  constexpr double kLeastContrast = 2;
  double contrast = 0;
  for (const Sample& sample : samples) {
    std::vector<float> scores = outputs_for_classes(sample.expected, recipe);
    if (scores.size() < 2) return nullptr;
    activate(scores, activation_for(scores, recipe));
    const auto [least, most] = std::ranges::minmax(scores);
    contrast += at_most(10, std::log(most / least)) / static_cast<double>(samples.size());
  }
  return contrast >= std::log(kLeastContrast) ? std::make_unique<ClassJudge>(recipe) : nullptr;
}

}  // namespace tercel::quantize
