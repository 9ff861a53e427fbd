#include "quantize/outcome.h"

#include "quantize/search.h"
#include "support/stopwatch.h"
#include "tercel/watch.h"

namespace tercel::quantize {
namespace {

/// The median seconds for a run of each, as they take turns.
std::array<double, 2> time_side_by_side(const std::array<const Model*, 2>& models, const Tensors& inputs) {
  constexpr size_t kRounds = 7;
  constexpr double kSecondsOfTurn = 0.04;
  std::array<std::vector<double>, 2> times;
  for (size_t turn = 0; turn < 2 * kRounds; ++turn) {
    const Stopwatch whole;
    do {
      const Stopwatch run;
      models[turn % 2]->run(inputs);
      times[turn % 2].push_back(run.seconds());
    } while (whole.seconds() < kSecondsOfTurn);
  }
  for (std::vector<double>& each : times) std::ranges::sort(each);
  return {times[0][times[0].size() / 2], times[1][times[1].size() / 2]};
}

void list_layers(const Search& search, std::span<const Product> products, const Choice& choice,
                 QuantizerReport& report) {
  const Choice worthwhile = search.first_choice();
  std::map<const Product*, std::vector<std::string>*> lists;
  for (size_t index = 0; index < search.schemes.size(); ++index) {
    for (const Product* product : search.schemes[index].group->products)
      lists[product] = choice.integer[index]       ? &report.integer_layers
                       : worthwhile.integer[index] ? &report.sensitive_layers
                                                   : &report.cheap_layers;
  }
  for (const Product& product : products)
    (lists.contains(&product) ? *lists[&product] : report.sensitive_layers).emplace_back(product.node->name);
}

}  // namespace

Outcome conclude(Intake& intake, const Network& network, const Judge& judge, const QuantizerOptions& options) {
  const ModelOptions& running = options.recipe.model;
  const double max_loss = options.max_loss.value_or(judge.answers() == Answers::pictures ? 0.2 : 0.5);
  const auto progress = [&](std::string_view stage, double done) {
    Watch::poll();
    if (options.progress) options.progress(stage, done);
  };
  intake.close();

  Calibration& calibration = intake.calibration();
  const std::vector<GroupScheme> schemes = calibration.finish([&](double done) { progress("rounding weights", done); });
  const BiasCorrection correction(calibration.document(), calibration.products(), intake.for_tuning(), running,
                                  [&](double done) { progress("measuring means", done); });
  const Search search{calibration.document(), schemes,  correction, judge,
                      intake.for_checking(),  max_loss, running,    progress};
  Attempt best = search.run();

  QuantizerReport report{.calibrated = calibration.samples(),
                         .checked = std::ssize(intake.for_checking()),
                         .answers = judge.answers(),
                         .agreement = best.verdict.agreement,
                         .loss = best.verdict.loss,
                         .max_loss = max_loss};
  list_layers(search, calibration.products(), best.choice, report);
  require_argument(report.loss <= max_loss && !report.integer_layers.empty(),
                   "no layer can be quantised within a loss of {}, so nothing was written", max_loss);

  const Model original(network, running);
  const Model quantized = load(best.document, running);
  const auto [before, after] = time_side_by_side({&original, &quantized}, intake.for_checking().front().inputs);
  report.seconds_before = before;
  report.seconds_after = after;
  report.threads = original.threads();
  return {std::move(best.document), std::move(report)};
}

}  // namespace tercel::quantize
