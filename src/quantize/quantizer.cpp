#include "tercel/quantizer.h"

#include <cmath>
#include <utility>

#include "base/elements.h"
#include "base/float_mode.h"
#include "formats/onnx/write.h"
#include "quantize/calibration.h"
#include "quantize/float_model.h"
#include "quantize/pictures.h"
#include "quantize/search.h"
#include "runtime/read_network.h"
#include "support/atomic_file.h"
#include "support/stopwatch.h"
#include "support/text.h"
#include "tercel/watch.h"

namespace tercel {
namespace quantize {
namespace {

/// Every third sample is set aside to check on.
constexpr int64_t kCheckedEvery = 3;
/// After so many samples, ever fewer of those that follow are looked at.
constexpr int64_t kPlenty = 1024;

/// How many samples of this size are kept: as many as are wanted, within a budget of memory.
size_t capacity_for(int64_t floats, int64_t wanted) {
  constexpr int64_t kBudget = 256 << 20;
  return std::clamp<int64_t>(kBudget / std::max<int64_t>(floats * sizeof(float), 1), 6, wanted);
}

QuantizerOptions checked(QuantizerOptions options) {
  const double loss = options.max_loss.value_or(0);
  require_argument(loss >= 0, "the loss that is allowed should be 0 or more, got {}", loss);
  const ModelOptions& given = options.recipe.model;
  options.recipe.model = {.threads = given.threads, .operators = given.operators, .memory_limit = given.memory_limit};
  return options;
}

const std::filesystem::path& checked_output(const std::filesystem::path& output, const std::filesystem::path& model) {
  std::error_code missing;
  require_argument(!equivalent(output, model, missing), "{}: the output is the model itself", output.native());
  require_argument(lowercase(output.extension().native()) == ".onnx", "{}: the output's name should end in .onnx",
                   output.native());
  return output;
}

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
}  // namespace quantize

struct Quantizer::State {
  State(const std::filesystem::path& model, const std::filesystem::path& target, QuantizerOptions given)
      : path(find_model(model)),
        options(quantize::checked(std::move(given))),
        network(read_network(path, options.recipe.model)),
        document(about_model([&] { return quantize::read_float_model(network, path); })) {
    quantize::checked_output(target, path);
    with_context([&] { output.emplace(target); }, "{}", target.native());
  }

  template <class Body>
  std::invoke_result_t<Body> about_model(const Body& body) const {
    return with_context(body, "{}", path.native());
  }

  quantize::PictureSampler& sampler() {
    if (!pictures) pictures.emplace(network, path, options.task, options.recipe);
    return *pictures;
  }

  /// Whether the next sample is worth making.
  bool wants_next(bool is_picture) {
    require_argument(offered == 0 || is_picture == takes_pictures, "pictures and arrays cannot be mixed");
    takes_pictures = is_picture;
    return ++offered <= quantize::kPlenty || random() % offered < quantize::kPlenty;
  }

  void take(const quantize::Sample& sample) {
    if (!calibration) begin(sample);
    // A copy of what was calibrated on would check nothing.
    const auto is_same = [&](const quantize::Sample& other) {
      return std::ranges::equal(sample.inputs, other.inputs,
                                [](const auto& a, const auto& b) { return identical(a.second, b.second); });
    };
    if (std::ranges::any_of(for_tuning.samples(), is_same) || std::ranges::any_of(for_checking.samples(), is_same))
      return;
    if (++taken % quantize::kCheckedEvery == 0) return for_checking.add(sample);
    calibration->add(sample.inputs);
    for_tuning.add(sample);
  }

  void begin(const quantize::Sample& sample) {
    Model(network, options.recipe.model).run(sample.inputs);  // Its errors are in the user's own terms.
    about_model([&] { calibration.emplace(document, sample.inputs, options.recipe.model); });
    const auto elements = [&](std::string_view name) {
      return calibration->shapes().contains(name) ? calibration->shapes().at(name).elements() : 0;
    };
    int64_t ports = 0;
    for (const auto* list : {&network.inputs(), &network.outputs()}) {
      for (const Port& port : *list) ports += elements(port.name);
    }
    int64_t largest = 0;
    for (const quantize::Product& product : calibration->products())
      largest = std::max(largest, elements(product.output()));
    for_checking = quantize::Reservoir(quantize::capacity_for(ports, 128));
    // A few of a sample's tensors wait while biases are corrected.
    for_tuning = quantize::Reservoir(quantize::capacity_for(ports + 3 * largest / 2, 64));
  }

  void report_progress(std::string_view stage, double done) const {
    Watch::poll();
    if (options.progress) options.progress(stage, done);
  }

  QuantizerReport finish();

  std::filesystem::path path;
  QuantizerOptions options;
  Network network;
  quantize::Document document;
  std::optional<AtomicFile> output;
  std::optional<quantize::PictureSampler> pictures;

  bool takes_pictures = false;
  int64_t offered = 0;
  int64_t taken = 0;
  std::minstd_rand random;
  std::optional<quantize::Calibration> calibration;
  quantize::Reservoir for_tuning{0};
  quantize::Reservoir for_checking{0};
};

QuantizerReport Quantizer::State::finish() {
  using namespace quantize;
  require_argument(taken >= kFewestSamples,
                   "got {} different {}, but at least {} are needed, and a few hundred are better", taken,
                   takes_pictures || offered == 0 ? "pictures" : "samples", kFewestSamples);
  const ModelOptions& running = options.recipe.model;
  const std::unique_ptr<Judge> judge = Judge::of(takes_pictures ? std::optional(sampler().recipe()) : std::nullopt);
  const double max_loss = options.max_loss.value_or(judge->answers() == Answers::pictures ? 0.2 : 0.5);

  const size_t kRankedOn = knob("RANK", 20);
  const std::span for_ranking = for_checking.samples().first(std::min(kRankedOn, for_checking.samples().size()));
  {
    const Model original(network, running);
    size_t done = 0;
    for (Sample& sample : for_checking.samples()) {
      sample.expected = original.run(sample.inputs);
      report_progress("running the float model", share_done(++done, for_checking.samples().size()));
    }
  }
  judge->check(for_checking.samples());

  const std::vector<GroupScheme> schemes =
      calibration->finish([&](double done) { report_progress("rounding weights", done); });
  const BiasCorrection correction(calibration->document(), calibration->products(), for_tuning.samples(), running,
                                  [&](double done) { report_progress("measuring means", done); });
  const auto progress = [&](std::string_view stage, double done) { report_progress(stage, done); };
  const Search search{calibration->document(), schemes,  correction, *judge,  for_ranking,
                      for_checking.samples(),  max_loss, running,    progress};
  Attempt best = search.run();

  QuantizerReport report{.calibrated = calibration->samples(),
                         .checked = std::ssize(for_checking.samples()),
                         .answers = judge->answers(),
                         .agreement = best.verdict.agreement,
                         .loss = best.verdict.loss,
                         .max_loss = max_loss,
                         .bytes_before = document.size_on_disk()};
  list_layers(search, calibration->products(), best.choice, report);
  require_argument(
      report.loss <= max_loss && !report.integer_layers.empty(),
      "the loss cannot be kept within {}: it is {:.2g} with only {} of {} layers quantised, so nothing was written",
      max_loss, report.loss, report.integer_layers.size(), calibration->products().size());

  const Model original(network, running);
  const Model quantized = load(best.document, running);
  const auto [before, after] = time_side_by_side({&original, &quantized}, for_checking.samples().front().inputs);
  report.seconds_before = before;
  report.seconds_after = after;
  report.threads = original.threads();

  if (pictures) pictures->add_metadata(best.document);
  const std::string bytes = onnx::write_model(best.document.model());
  report.bytes_after = bytes.size();
  output->write(std::array<std::string_view, 1>{bytes});
  return report;
}

Quantizer::Quantizer(const std::filesystem::path& model, const std::filesystem::path& output, QuantizerOptions options)
    : state_(std::make_unique<State>(model, output, std::move(options))) {}

Quantizer::Quantizer(Quantizer&& other) noexcept = default;
Quantizer& Quantizer::operator=(Quantizer&& other) noexcept = default;
Quantizer::~Quantizer() = default;

const std::vector<Port>& Quantizer::inputs() const { return state().network.inputs(); }

std::optional<Preprocess> Quantizer::shrink_for() {
  const Recipe& recipe = state().sampler().recipe();
  return recipe.task() == Task::classify ? std::optional(recipe.preprocess()) : std::nullopt;
}

void Quantizer::add(const FrameRegion& picture) {
  const StandardFloatMode mode;
  if (state().wants_next(true)) state_->take(state_->sampler()(picture));
}

void Quantizer::add(const std::map<std::string, Tensor>& inputs) {
  const StandardFloatMode mode;
  if (!state().wants_next(false)) return;
  const TaskOptions& stated = state_->options.recipe;
  // Settings are of no use to arrays, but go into the file.
  if (!stated.settings.empty() || !stated.labels.empty() || !stated.preset.empty()) state_->sampler();
  quantize::Sample sample{stated.inputs};
  for (const auto& [name, tensor] : inputs) sample.inputs[name] = tensor.to({}).clone();
  state_->take(sample);
}

QuantizerReport Quantizer::finish() {
  const StandardFloatMode mode;
  state();
  const std::unique_ptr<State> last = std::move(state_);
  QuantizerReport report = last->about_model([&] { return last->finish(); });
  with_context([&] { last->output->commit(); }, "{}", last->output->path().native());
  return report;
}

Quantizer::State& Quantizer::state() const {
  require_argument(state_ != nullptr, "the quantiser has finished");
  return *state_;
}

}  // namespace tercel
