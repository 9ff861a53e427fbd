// docs/quantize.md explains each estimate.

#include "quantize/judge.h"

#include <cmath>
#include <numeric>

#include "base/elements.h"
#include "vision/batch.h"
#include "vision/boxes.h"
#include "vision/class_scores.h"
#include "vision/detection_reader.h"
#include "vision/recipe/model_kind.h"

namespace tercel::quantize {
namespace {

using Outputs = FunctionRef<std::vector<Tensor>(const Sample&)>;

constexpr double kTotalLoss = 100;
/// Most answers that change were near a tie, and as many of those turn right as wrong.
constexpr double kPointsForChanged = 100.0 / 10;
constexpr double kPointsForNat = 100.0 / 3;

double squared(double number) { return number * number; }
double decibels(double ratio) { return 10 * std::log10(ratio); }

/// NaN counts as the worst.
double at_most(double limit, double number) { return number < limit ? number : limit; }

/// A fixed batch repeats the picture.
Tensor first_image(const Tensor& output, const Recipe::State& recipe) {
  return share_of(output, 0, recipe.trial_input.batch);
}

class ClassJudge final : public Judge {
 public:
  explicit ClassJudge(Recipe recipe) : recipe_(std::move(recipe)) {}

 private:
  Answers answers() const override { return Answers::classes; }

  Verdict compare(std::span<const Sample> samples, Outputs outputs) const override {
    const Recipe::State& recipe = details_of(recipe_);
    Verdict verdict;
    const double share = 1 / static_cast<double>(samples.size());
    for (const Sample& sample : samples) {
      const auto expected = to_vector<float>(first_image(sample.expected[recipe.output], recipe));
      const auto actual = to_vector<float>(first_image(outputs(sample)[recipe.output], recipe));
      const bool is_same =
          std::ranges::max_element(expected) - expected.begin() == std::ranges::max_element(actual) - actual.begin();
      verdict.agreement += is_same ? share : 0;
      verdict.drift += share * at_most(kTotalLoss, kPointsForNat * divergence(expected, actual));
    }
    verdict.loss = std::max(verdict.drift, kPointsForChanged * (1 - verdict.agreement));
    return verdict;
  }

  /// Kullback and Leibler's, of the scores.
  double divergence(std::vector<float> expected, std::vector<float> actual) const {
    ScoreActivation activation = details_of(recipe_).settings.activation;
    const auto [least, most] = std::ranges::minmax(expected);
    if (activation == ScoreActivation::none && (least < 0 || most > 1)) activation = ScoreActivation::automatic;
    activation = settled(activation, expected);
    if (expected.size() == 1 && (least < 0 || most > 1)) activation = ScoreActivation::sigmoid;
    activate(expected, activation);
    activate(actual, activation);
    // This form also suits scores that do not add up to 1, and is the same for those that do.
    double total = 0;
    for (size_t i = 0; i < expected.size(); ++i) {
      const double p = std::max(expected[i], 1e-12F);
      const double q = std::max(actual[i], 1e-12F);
      total += p * std::log(p / q) - p + q;
    }
    return total;
  }

  Recipe recipe_;
};

class BoxJudge final : public Judge {
 public:
  explicit BoxJudge(const Recipe& recipe)
      : recipe_(recipe), read_(recipe), min_score_(std::max(details_of(recipe).settings.min_score / 2, 0.05F)) {}

 private:
  struct Tally {
    double objects = 0;  ///< Each counts by its score, here and below.
    double found = 0;
    double error = 0;
    double small_error = 0;  ///< Without the jumps from one box to its rival.
  };

  Answers answers() const override { return Answers::boxes; }

  void check(std::span<const Sample> samples) const override {
    constexpr int64_t kFewestObjects = 5;
    int64_t objects = 0;
    for (const Sample& sample : samples) objects += std::ssize(objects_in(sample.expected, sample, min_score_));
    require_argument(objects >= kFewestObjects,
                     "the model finds only {} objects in the {} pictures that were set aside to check on, and {} are "
                     "needed: give it pictures of what it is made to find",
                     objects, samples.size(), kFewestObjects);
  }

  Verdict compare(std::span<const Sample> samples, Outputs outputs) const override {
    Tally tally;
    for (const Sample& sample : samples) {
      // An object that only just scores enough has its match among those that just do not.
      const std::vector<Detection> expected = objects_in(sample.expected, sample, min_score_ / 2);
      const std::vector<Detection> actual = objects_in(outputs(sample), sample, min_score_ / 2);
      look_for(expected, actual, tally);
      look_for(actual, expected, tally);
    }
    if (tally.objects == 0) return {.agreement = 1};
    constexpr double kPoints = 25;
    return {tally.found / tally.objects, kPoints * tally.error / tally.objects,
            kPoints * tally.small_error / tally.objects};
  }

  std::vector<Detection> objects_in(std::vector<Tensor> outputs, const Sample& sample, float min_score) const {
    for (Tensor& output : outputs) output = first_image(output, details_of(recipe_));
    return read_({outputs, sample.mapping}, min_score);
  }

  void look_for(std::span<const Detection> objects, std::span<const Detection> others, Tally& tally) const {
    constexpr float kSameObject = 0.5F;
    for (const Detection& object : objects) {
      if (object.score <= min_score_) continue;
      const Detection* match = nullptr;
      float best = kSameObject;
      for (const Detection& other : others) {
        const float shared = other.class_id == object.class_id ? overlap(object.box, other.box) : 0;
        if (shared > best) best = shared, match = &other;
      }
      tally.objects += object.score;
      if (match == nullptr) {
        // A weak one is often only taken for another class.
        tally.error += object.score * squared(object.score) / 2;
        continue;
      }
      tally.found += object.score;
      const double of_score = squared(object.score - match->score);
      tally.error += object.score * (of_score + squared(std::min(1 - best, 0.2F)));
      tally.small_error += object.score * (of_score + squared(std::min(1 - best, 0.05F)));
    }
  }

  Recipe recipe_;
  DetectionReader read_;
  float min_score_;
};

class PictureJudge final : public Judge {
 public:
  explicit PictureJudge(const Recipe::State& recipe) : output_(recipe.output) {
    const Preprocess back = way_back(recipe.settings, recipe.input, filter_result(recipe));
    white_ = 255 / back.divisor / back.std[0];
  }

 private:
  Answers answers() const override { return Answers::pictures; }

  Verdict compare(std::span<const Sample> samples, Outputs outputs) const override {
    // The float model's own error is taken to be that of a good filter: 35 dB.
    constexpr double kOwnError = 3.16e-4;
    double error = 0;
    for (const Sample& sample : samples) {
      const auto expected = to_vector<float>(sample.expected[output_]);
      const auto actual = to_vector<float>(outputs(sample)[output_]);
      double total = 0;
      for (size_t i = 0; i < expected.size(); ++i) total += squared((actual[i] - expected[i]) / white_);
      error += at_most(1, total / static_cast<double>(expected.size())) / static_cast<double>(samples.size());
    }
    const double loss = decibels(1 + error / kOwnError);
    return {-decibels(error), loss, loss};
  }

  size_t output_;
  double white_ = 1;
};

class TensorJudge final : public Judge {
  /// Of one output, over all samples.
  struct Tally {
    void add(const Tensor& expected, const Tensor& actual) {
      is_exact = !is_float(expected.dtype());
      if (expected.shape() != actual.shape()) return void(++misshapen);
      const auto others = to_vector<double>(actual);
      auto other = others.begin();
      for (const double number : to_vector<double>(expected)) {
        const double difference = *other == number || (std::isnan(number) && std::isnan(*other)) ? 0 : *other - number;
        ++other;
        error += is_exact ? (difference != 0 ? 1 : 0) : squared(difference);
        if (!std::isfinite(number)) continue;
        const double step = number - mean;
        mean += step / ++count;
        spread += step * (number - mean);
      }
    }

    /// The share of the elements that differ, or else of the variance that the error makes up.
    double share() const { return error == 0 ? 0 : at_most(1, error / (is_exact ? count : spread)); }

    bool is_exact = false;
    double misshapen = 0;
    double count = 0;
    double mean = 0;
    double spread = 0;
    double error = 0;
  };

  Answers answers() const override { return Answers::tensors; }

  Verdict compare(std::span<const Sample> samples, Outputs outputs) const override {
    std::vector<Tally> tallies(samples.front().expected.size());
    for (const Sample& sample : samples) {
      const std::vector<Tensor> actual = outputs(sample);
      for (size_t index = 0; index < tallies.size(); ++index) tallies[index].add(sample.expected[index], actual[index]);
    }
    double worst = 0;
    double loss = 0;
    for (const Tally& tally : tallies) {
      worst = std::max(worst, tally.share());
      loss = std::max(loss, (tally.is_exact ? kPointsForChanged : 100) * tally.share() +
                                kPointsForChanged * tally.misshapen / static_cast<double>(samples.size()));
    }
    return {-decibels(worst), loss, loss};
  }
};

}  // namespace

std::unique_ptr<Judge> Judge::of(const std::optional<Recipe>& recipe) {
  if (recipe && recipe->task() == Task::classify) return std::make_unique<ClassJudge>(*recipe);
  if (recipe && recipe->task() == Task::filter) return std::make_unique<PictureJudge>(details_of(*recipe));
  if (recipe && details_of(*recipe).settings.decoder != nullptr) return std::make_unique<BoxJudge>(*recipe);
  return std::make_unique<TensorJudge>();
}

}  // namespace tercel::quantize
