#include "vision/recipe/filter_check.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "base/elements.h"
#include "base/error.h"
#include "base/shape.h"
#include "vision/recipe/model_kind.h"
#include "vision/recipe/presets.h"
#include "vision/recipe/test_picture.h"
#include "vision/recipe/trial_model.h"
#include "vision/tiling.h"

namespace tercel {
namespace {

/// A picture's samples, where 255 is white.
using Levels = std::vector<float>;

/// The root mean square of the differences that a viewer would see.
double visible_distance(const Levels& a, const Levels& b) {
  const auto shown = [](float level) { return level > 0 ? std::min(level, 255.0F) : 0; };
  double sum = 0;
  for (size_t i = 0; i < a.size(); ++i) sum += std::pow(shown(a[i]) - shown(b[i]), 2);
  return std::sqrt(sum / static_cast<double>(a.size()));
}

double mean_of(const Levels& levels) {
  return std::accumulate(levels.begin(), levels.end(), 0.0) / static_cast<double>(levels.size());
}

/// A small picture keeps the check quick, where the model takes one.
PicturePort check_input(const Network& network, const Recipe::State& recipe, int stride) {
  constexpr int kSide = 128;
  const int64_t side = round_up(kSide, std::max(stride, 1));
  const PicturePort small = recipe.input.settled(1, side, side);
  const std::optional<PicturePort> result = PicturePort::from(outputs_given(network, small)[recipe.output]);
  const bool is_taken = result && result->scale_over(small) == filter_result(recipe).scale_over(recipe.trial_input);
  return is_taken ? small : recipe.trial_input;
}

/// What came of one scaling.
struct Attempt {
  Statements statements;
  Levels levels;
  double error = 0;  ///< The distance from the undamaged picture.
};

/// Gives a model a picture that was shrunk, or made noisy, and compares the result with the undamaged one. A
/// comparison with what it was given would favour a scaling under which the model does nothing.
class Restoration {
 public:
  Restoration(const Network& network, const Recipe::State& recipe, const TaskOptions& options, int stride)
      : recipe_(recipe),
        result_(filter_result(recipe)),
        model_(network, recipe, options),
        in_color_(recipe.input.channels == 3 && result_.channels == 3) {
    const PicturePort input = check_input(network, recipe, stride);
    const int width = static_cast<int>(input.width), height = static_cast<int>(input.height);
    const int scale = static_cast<int>(result_.scale_over(recipe.trial_input));
    const Frame undamaged = test_picture(width, height, scale);
    damaged_ = scale == 1 ? with_noise(undamaged) : shrunk(undamaged, width, height);

    // A corner of a large result tells as much as all of it.
    constexpr int kJudgedSide = 384;
    const int side = std::max(kJudgedSide / scale, 1);
    const Region corner{0, 0, std::min(width, side), std::min(height, side)};
    judged_ = {0, 0, corner.width * scale, corner.height * scale};
    wanted_ = levels_of({undamaged, judged_});
    unfiltered_ = levels_of({damaged_, corner});
    damage_ = visible_distance(unfiltered_, wanted_);
    contrast_ = visible_distance(wanted_, Levels(wanted_.size(), static_cast<float>(mean_of(wanted_))));
  }

  /// Runs the model once. Unless the output's scaling is stated, it is the input's, or another that makes a likeness.
  Attempt attempt(const Statements& statements) const {
    const Tensor output = judged_output(statements.parsed().preprocess);
    Attempt as_stated = read(output, statements);
    if (is_likeness(as_stated) || statements.has("output-divisor")) return as_stated;
    for (const char* setting : {"output-divisor=255", "output-divisor=1"}) {
      Statements other = statements;
      other.suggest(setting, kCheck);
      if (Attempt rescaled = read(output, other); is_likeness(rescaled)) return rescaled;
    }
    return as_stated;
  }

  /// Upscalers that were made for text or for sharpness reach 0.4; a residual or a mask is at 0.9 or more.
  bool is_likeness(const Attempt& attempt) const { return attempt.error < std::max(0.45 * contrast_, 1.25 * damage_); }
  bool is_recognizable(const Attempt& attempt) const { return attempt.error < 0.8 * contrast_; }

  bool improves(const Attempt& attempt) const { return attempt.error < 0.9 * damage_; }
  /// Whether the result is what to subtract from the input, as some denoisers give: it is centred on 0, and about as
  /// strong as the noise.
  bool is_the_damage(const Attempt& attempt) const {
    Levels rest(unfiltered_.size());
    std::ranges::transform(unfiltered_, attempt.levels, rest.begin(), std::minus());
    return std::abs(mean_of(attempt.levels)) < 1 && visible_distance(rest, wanted_) < 1.5 * damage_ &&
           visible_distance(rest, unfiltered_) > damage_ / 2;
  }

  bool changes(const Attempt& attempt) const { return visible_distance(attempt.levels, unfiltered_) > 1.5; }

 private:
  static Frame shrunk(const Frame& picture, int width, int height) {
    const Preprocess shrink{.width = width, .height = height, .resample = Resampling::pillow_bicubic, .divisor = 1};
    Frame small = Frame::allocate(PixelFormat::rgb, width, height);
    shrink.restore(shrink(picture), small);
    return small;
  }

  /// At the size of the judged part of the result.
  Levels levels_of(const FrameRegion& picture) const {
    const Preprocess read{.width = judged_.width,
                          .height = judged_.height,
                          .resample = Resampling::cubic,
                          .divisor = 1,
                          .channels = in_color_ ? Channels::rgb : Channels::grey};
    return to_vector<float>(read(picture));
  }

  Tensor judged_output(const Preprocess& scaling) const {
    const auto shape_for = [&](int64_t width, int64_t height) {
      return PicturePort{{}, {}, result_.layout, 1, result_.channels, height, width}.shape();
    };
    const Tensor whole = model_.run(damaged_, scaling)[recipe_.output];
    const int64_t scale = result_.scale_over(recipe_.trial_input);
    const Shape expected = shape_for(damaged_.width() * scale, damaged_.height() * scale);
    require_argument(whole.shape() == expected, "for a test picture of {}x{}, expected the output {}, got {}",
                     damaged_.width(), damaged_.height(), expected, whole.shape());
    Tensor corner(DType::f32, shape_for(judged_.width, judged_.height));
    cut_tile(whole, result_.layout, 0, 0, corner);
    return corner;
  }

  Attempt read(const Tensor& output, const Statements& statements) const {
    const Frame picture = Frame::allocate(PixelFormat::planar_rgb_f32, judged_.width, judged_.height);
    Settings settings = statements.parsed();
    if (recipe_.input.channels == 1) settings.preprocess.channels = Channels::grey;
    way_back(settings, recipe_.input, result_).restore(output, picture);
    Attempt attempt{statements, levels_of(picture)};
    attempt.error = visible_distance(attempt.levels, wanted_);
    return attempt;
  }

  const Recipe::State& recipe_;
  PicturePort result_;
  TrialModel model_;
  bool in_color_;
  Frame damaged_;
  Region judged_;
  Levels wanted_, unfiltered_;
  double contrast_ = 0, damage_ = 0;
};

/// Either order of channels gives back the right colours, so the check cannot tell them apart. Intel's models, which
/// take bytes, are BGR.
std::vector<std::string_view> usual_filter_presets(const Network& network, const PicturePort& input) {
  const bool is_bgr = network.file_info().format == FileFormat::ir && input.channels == 3;
  std::vector<std::string_view> names{"0..1", "-1..1", "imagenet", is_bgr ? "bytes-bgr" : "bytes-rgb"};
  std::erase_if(names, [&](std::string_view name) { return std::ranges::count(presets_for(input), name) == 0; });
  return names;
}

/// `attempts` are those of `usual_filter_presets`. Null if they settle nothing.
const Attempt* winner_of(std::vector<Attempt>& attempts, const Restoration& restoration) {
  constexpr double kNearlyAsGood = 1.25;
  constexpr double kSame = 0.5, kVisible = 4;  // In levels.
  const auto is_likeness = std::bind_front(&Restoration::is_likeness, &restoration);
  if (attempts.size() > 1) {
    const Attempt &fractions = attempts.front(), &bytes = attempts.back();
    // A linear model, such as a blur, takes any scaling.
    if (visible_distance(fractions.levels, bytes.levels) < kSame && restoration.is_recognizable(fractions))
      return &fractions;
    // Values that are 255 times too large drown what a network adds to its input, so they too come out like it.
    const bool has_rival = std::any_of(attempts.begin(), attempts.end() - 1, is_likeness);
    if (!restoration.improves(bytes) && (has_rival || !restoration.changes(bytes))) attempts.pop_back();
  }
  std::erase_if(attempts, std::not_fn(is_likeness));
  if (attempts.empty()) return nullptr;

  // The first that is nearly as good as the best wins, unless another such gives a visibly different picture.
  const double least = std::ranges::min_element(attempts, {}, &Attempt::error)->error;
  std::erase_if(attempts, [&](const Attempt& each) { return each.error > kNearlyAsGood * least; });
  const auto agrees = [&](const Attempt& each) { return visible_distance(each.levels, attempts[0].levels) < kVisible; };
  return std::ranges::all_of(attempts, agrees) ? attempts.data() : nullptr;
}

}  // namespace

bool prove_filter_scaling(const Network& network, const Recipe::State& recipe, const TaskOptions& options,
                          Statements& statements) {
  const Restoration restoration(network, recipe, options, statements.parsed().preprocess.stride);
  std::vector<Attempt> attempts;
  for (const std::string_view preset : usual_filter_presets(network, recipe.input)) {
    Statements tried = statements;
    tried.state("preset", {std::string(preset), kCheck});
    tried.expand_preset();
    attempts.push_back(restoration.attempt(tried));
  }
  const Attempt* winner = winner_of(attempts, restoration);
  if (winner != nullptr) statements = winner->statements;
  return winner != nullptr;
}

void settle_output_scaling(const Network& network, const Recipe::State& recipe, const TaskOptions& options,
                           Statements& statements) {
  constexpr float kDark = 2.5, kBlinding = 4 * 255;
  const Restoration restoration(network, recipe, options, statements.parsed().preprocess.stride);
  const Attempt attempt = restoration.attempt(statements);
  require_argument(!restoration.is_the_damage(attempt),
                   "the model gives a picture's noise and not the picture; run it as a Model and subtract its output, "
                   "or set output-divisor to see the noise");
  const Levels& levels = attempt.levels;
  const auto is_most = [&](const auto& holds) {
    return 100 * std::ranges::count_if(levels, holds) > 99 * std::ssize(levels);
  };
  const bool is_black =
      is_most([](float level) { return level < kDark; }) && !is_most([](float level) { return level == 0; });
  const bool is_white =
      2 * std::ranges::count_if(levels, [](float level) { return level > kBlinding; }) > std::ssize(levels);
  require_argument(!is_black && !is_white,
                   "with this scaling, a test picture comes out {}; check the preset, or set output-divisor to {}",
                   is_black ? "black" : "white",
                   is_black ? "255 if the model gives 0..1" : "1 if the model gives 0..255");
  statements = attempt.statements;
}

}  // namespace tercel
