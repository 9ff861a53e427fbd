#include "base/elements.h"
#include "quantize/around_axis.h"
#include "quantize/judges/kinds.h"

namespace tercel::quantize {
namespace {

/// The error in some numbers, beside their own variance.
class ErrorTally {
 public:
  void add(double expected, double actual) {
    const bool is_same = actual == expected || (std::isnan(expected) && std::isnan(actual));
    if (!is_same) ++changed_, error_ += squared(actual - expected);
    if (!std::isfinite(expected)) return;
    const double step = expected - mean_;
    mean_ += step / ++count_;
    spread_ += step * (expected - mean_);
  }

  double share_of_variance() const { return error_ == 0 ? 0 : at_most(1, error_ / spread_); }
  double share_changed() const { return changed_ == 0 ? 0 : at_most(1, changed_ / count_); }

 private:
  double count_ = 0;
  double changed_ = 0;
  double mean_ = 0;
  double spread_ = 0;
  double error_ = 0;
};

/// The channels of an output that keep from 0 to 1 beside others that are far larger, as scores do beside pixels.
struct ScoreChannels {
  static ScoreChannels on(int axis, std::span<const Sample> samples, size_t output) {
    constexpr float kFarLarger = 16;
    const Shape& shape = samples.front().expected[output].shape();
    if (shape.rank() < 2) return {};
    ScoreChannels found{resolve_axis(axis, shape.rank()), std::vector(shape[axis], true)};
    float largest = 0;
    for (const Sample& sample : samples) {
      const Tensor numbers = converted(sample.expected[output], DType::f32);
      if (numbers.shape().rank() != shape.rank() || numbers.shape()[axis] != shape[axis]) return {};
      AroundAxis(numbers.shape(), found.axis)
          .for_each_run(numbers.values<float>(), [&](int64_t channel, std::span<float> run) {
            for (const float number : run) {
              if (number < 0 || number > 1) found.flags[channel] = false;
              largest = std::max(largest, number);
            }
          });
    }
    return largest > kFarLarger && std::ranges::count(found.flags, true) > 0 ? found : ScoreChannels();
  }

  int axis = 0;
  std::vector<bool> flags;  ///< Empty if there are none.
};

class TensorJudge final : public Judge {
 public:
  TensorJudge(std::span<const Sample> samples, std::optional<size_t> but) {
    for (size_t output = 0; output < samples.front().expected.size(); ++output) {
      if (output == but) continue;
      const ScoreChannels last = ScoreChannels::on(-1, samples, output);
      scores_[output] = last.flags.empty() ? ScoreChannels::on(1, samples, output) : last;
    }
  }

 private:
  Answers answers() const override { return Answers::tensors; }

  Verdict compare(std::span<const Sample> samples, Results results) const override {
    double worst = 0;
    double loss = 0;
    for (const auto& [output, scores] : scores_) {
      std::array<ErrorTally, 2> tallies;
      double misshapen = 0;
      for (size_t index = 0; index < samples.size(); ++index) {
        const Tensor& expected = samples[index].expected[output];
        if (expected.shape() == results[index][output].shape()) {
          add(expected, results[index][output], scores, tallies);
        } else {
          misshapen += 1 / static_cast<double>(samples.size());
        }
      }
      const bool is_exact = !is_float(samples.front().expected[output].dtype());
      const double share =
          is_exact ? std::max(tallies[0].share_changed(), tallies[1].share_changed())
                   : (tallies[0].share_of_variance() + tallies[1].share_of_variance()) / (scores.flags.empty() ? 1 : 2);
      worst = std::max(worst, share);
      loss = std::max(loss, (is_exact ? kPointsForChanged : 100) * share + kPointsForChanged * misshapen);
    }
    return {-decibels(worst), loss, loss};
  }

  static void add(const Tensor& expected, const Tensor& actual, const ScoreChannels& scores,
                  std::array<ErrorTally, 2>& tallies) {
    const auto numbers = to_vector<double>(expected);
    const auto others = to_vector<double>(actual);
    const int64_t inner = scores.flags.empty() ? 1 : AroundAxis(expected.shape(), scores.axis).inner;
    for (size_t i = 0; i < numbers.size(); ++i) {
      const bool is_score = !scores.flags.empty() && scores.flags[i / inner % scores.flags.size()];
      tallies[is_score ? 1 : 0].add(numbers[i], others[i]);
    }
  }

  std::map<size_t, ScoreChannels> scores_;  ///< For each output that is judged.
};

}  // namespace

std::unique_ptr<Judge> judge_of_tensors(std::span<const Sample> samples, std::optional<size_t> but) {
  return std::make_unique<TensorJudge>(samples, but);
}

}  // namespace tercel::quantize
