#include "base/elements.h"
#include "quantize/judges/kinds.h"
#include "vision/recipe/model_kind.h"

namespace tercel::quantize {
namespace {

class PictureJudge final : public Judge {
 public:
  explicit PictureJudge(const Recipe::State& recipe) : output_(recipe.output) {
    const Preprocess back = way_back(recipe.settings, recipe.input, filter_result(recipe));
    white_ = 255 / back.divisor / back.std[0];
  }

 private:
  Answers answers() const override { return Answers::pictures; }

  Verdict compare(std::span<const Sample> samples, Results results) const override {
    // The float model's own error is taken to be that of a good filter: 35 dB.
    constexpr double kOwnError = 3.16e-4;
    double error = 0;
    for (size_t index = 0; index < samples.size(); ++index) {
      const auto expected = to_vector<float>(samples[index].expected[output_]);
      const auto actual = to_vector<float>(results[index][output_]);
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

}  // namespace

std::unique_ptr<Judge> judge_of_pictures(const Recipe& recipe) {
  return std::make_unique<PictureJudge>(details_of(recipe));
}

}  // namespace tercel::quantize
