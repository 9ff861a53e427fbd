#include "quantize/search.h"

#include <cmath>

namespace tercel::quantize {
namespace {

constexpr int kMostTries = 5;
/// No try is made for less than this much more gain.
constexpr double kCloseEnough = 1.03;

/// Groups in order of how little they hurt for what they gain. Its numbers are for the first so many of them.
class Ranking {
 public:
  Ranking(std::span<const GroupScheme> schemes, const Choice& among, std::span<const double> drifts)
      : groups_(schemes.size()) {
    for (size_t index = 0; index < schemes.size(); ++index) {
      if (among.integer[index]) order_.push_back(index);
    }
    std::ranges::stable_sort(order_, {}, [&](size_t index) { return drifts[index] / schemes[index].gain; });
    for (const size_t index : order_) {
      drifts_.push_back(drifts_.back() + drifts[index]);
      gains_.push_back(gains_.back() + schemes[index].gain);
    }
  }

  size_t size() const { return order_.size(); }
  double drift_of(size_t count) const { return drifts_[count]; }
  double gain_of(size_t count) const { return gains_[count]; }

  size_t within(double drift) const {
    return std::ranges::lower_bound(drifts_, drift) - drifts_.begin() - (drift > 0 ? 1 : 0);
  }
  size_t halfway(size_t a, size_t b) const {
    return std::ranges::lower_bound(gains_, (gains_[a] + gains_[b]) / 2) - gains_.begin();
  }

  std::vector<bool> first(size_t count) const {
    std::vector<bool> chosen(groups_);
    for (const size_t index : std::span(order_).first(count)) chosen[index] = true;
    return chosen;
  }

 private:
  size_t groups_;
  std::vector<size_t> order_;
  std::vector<double> drifts_{0};
  std::vector<double> gains_{0};
};

}  // namespace

Choice Search::first_choice() const {
  // A group that saves less than this share of the mean adds as much noise as any, for nothing.
  constexpr double kWorthwhile = 0.03;
  double mean = 0;
  for (const GroupScheme& scheme : schemes) mean += scheme.gain / static_cast<double>(schemes.size());
  Choice choice{.stores_codes = true};
  for (const GroupScheme& scheme : schemes) choice.integer.push_back(scheme.gain >= kWorthwhile * mean);
  return choice;
}

Verdict Search::verdict_on(const Document& document, std::span<const Sample> samples, std::string_view stage) const {
  const Model model = load(document, options);
  std::vector<std::vector<Tensor>> results;
  for (const Sample& sample : samples) {
    results.push_back(model.run(sample.inputs));
    if (!stage.empty()) progress(stage, share_done(results.size(), samples.size()));
  }
  return judge.compare(samples, results);
}

Attempt Search::make(const Choice& choice) const {
  const Shifts shifts = correction.shifts_for(with_codes(original, schemes, choice), changed_products(schemes, choice),
                                              [&](double done) { progress("correcting biases", done); });
  Document document = with_codes(original, schemes, choice, shifts);
  const Verdict verdict = verdict_on(document, for_checking, "checking the answers");
  return {choice, std::move(document), verdict};
}

/// What each of the chosen groups does by itself. Each trial runs the whole model, so in a very deep one, neighbours
/// share a trial.
std::vector<double> Search::drifts_of(const Choice& choice) const {
  constexpr size_t kEnoughSamples = 20;
  constexpr int64_t kMostTrials = 160;
  const std::span for_ranking = for_checking.first(std::min(kEnoughSamples, for_checking.size()));
  const size_t together = ceil_div(std::ssize(schemes), kMostTrials);
  std::vector<double> drifts(schemes.size());
  for (size_t first = 0; first < schemes.size(); first += together) {
    progress("finding the layers that hurt", share_done(first, schemes.size()));
    const size_t end = std::min(first + together, schemes.size());
    Choice alone{std::vector<bool>(schemes.size())};
    for (size_t index = first; index < end; ++index) alone.integer[index] = choice.integer[index];
    const auto count = static_cast<double>(std::ranges::count(alone.integer, true));
    if (count == 0) continue;
    const double drift = verdict_on(with_codes(original, schemes, alone), for_ranking).drift;
    for (size_t index = first; index < end; ++index) drifts[index] = drift / count;
  }
  return drifts;
}

Attempt Search::run() const {
  Attempt first = make(first_choice());
  if (first.verdict.loss <= max_loss) return first;

  const Choice only_stored{std::vector<bool>(schemes.size()), true};
  const bool stores_codes = verdict_on(with_codes(original, schemes, only_stored), for_checking).loss <= max_loss / 2;
  const Ranking ranking(schemes, first.choice, drifts_of(first.choice));

  // The best number of groups lies between one that met the bound and one that did not.
  size_t failing = ranking.size() + (stores_codes ? 0 : 1);
  Attempt failed = std::move(first);
  size_t passing = 0;
  std::optional<Attempt> passed;
  for (int tries = 0; failing > passing + 1; ++tries) {
    if (passed && (tries >= kMostTries || ranking.gain_of(failing - 1) < kCloseEnough * ranking.gain_of(passing)))
      break;
    // Until one passes, each try aims further below the bound.
    const double aim = max_loss / failed.verdict.loss * std::pow(0.85, tries + 1);
    const size_t count = passed ? ranking.halfway(passing, std::min(failing, ranking.size()))
                                : ranking.within(aim * ranking.drift_of(std::min(failing, ranking.size())));
    const size_t next = std::clamp(count, passing + 1, failing - 1);
    Attempt attempt = make({ranking.first(next), stores_codes});
    if (attempt.verdict.loss <= max_loss) {
      passing = next;
      passed = std::move(attempt);
    } else {
      failing = next;
      failed = std::move(attempt);
    }
  }
  return passed ? *std::move(passed) : std::move(failed);
}

}  // namespace tercel::quantize
