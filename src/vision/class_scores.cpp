#include "vision/class_scores.h"

#include <algorithm>
#include <numeric>

namespace tercel {
namespace {

bool are_probabilities(const std::vector<float>& scores) {
  constexpr double kRounding = 0.02;  // Of a sum of bf16 values.
  // So many logits would not all lie in 0..1, as the sigmoids of a model that gives several labels do.
  constexpr size_t kMany = 10;
  return std::ranges::all_of(scores, [](float score) { return score >= 0 && score <= 1; }) &&
         (scores.size() >= kMany || std::abs(std::accumulate(scores.begin(), scores.end(), 0.0) - 1) < kRounding);
}

}  // namespace

ScoreActivation settled(ScoreActivation activation, const std::vector<float>& outputs) {
  if (activation != ScoreActivation::automatic) return activation;
  return outputs.size() > 1 && !are_probabilities(outputs) ? ScoreActivation::softmax : ScoreActivation::none;
}

void activate(std::vector<float>& outputs, ScoreActivation activation) {
  if (activation == ScoreActivation::sigmoid) std::ranges::transform(outputs, outputs.begin(), logistic);
  if (settled(activation, outputs) != ScoreActivation::softmax) return;
  const float largest = std::ranges::max(outputs);
  double sum = 0;
  for (float& score : outputs) {
    score = score == largest ? 1 : std::exp(score - largest);
    sum += score;
  }
  for (float& score : outputs) score = static_cast<float>(score / sum);
}

}  // namespace tercel
