#include "vision/recipe/decoder_choice.h"

#include <algorithm>

#include "base/error.h"
#include "base/failure.h"
#include "vision/recipe/test_picture.h"
#include "vision/recipe/trial_model.h"

namespace tercel {
namespace {

/// The decoders that the shapes suggest, less those that make nonsense of the values for a test picture.
std::vector<const DecoderKind*> fitting_decoders(const Network& network, const Recipe::State& recipe,
                                                 const TaskOptions& options) {
  std::vector<const DecoderKind*> choices = offered_decoders(recipe.trial_head());
  if (choices.empty()) return choices;
  const int width = static_cast<int>(recipe.trial_input.width), height = static_cast<int>(recipe.trial_input.height);
  std::vector<Tensor> outputs;
  try {
    outputs = TrialModel(network, recipe, options).run(test_picture(width, height), recipe.settings.preprocess);
  } catch (const Error& error) {
    if (is_circumstantial(error)) throw;
    return choices;  // The fault is reported once the model is used.
  }
  const Head head = recipe.head_of(outputs, width, height);
  std::erase_if(choices, [&](const DecoderKind* decoder) {
    if (decoder->match(head).degree == Match::impossible) return true;
    const std::vector<Candidate> found = decoder->decode(head).candidates;
    return has_wild_score(found) || !why_misplaced(found, head).empty();
  });
  return choices;
}

}  // namespace

const DecoderKind* family_of(const Network& network, const Recipe::State& recipe, const TaskOptions& options) {
  const Head head = recipe.trial_head();
  const DecoderKind* named = recipe.settings.decoder;
  if (named == nullptr) {
    const std::vector<const DecoderKind*> likely = likely_decoders(head);
    return likely.size() == 1 ? likely.front() : nullptr;
  }
  if (head.has_open_shapes() || named->match(head).degree != Match::impossible) return named;
  fail(ErrorCode::invalid_argument, "{}; {}", why_no_match(*named, head),
       advice_on_decoders(fitting_decoders(network, recipe, options)));
}

std::string why_no_decoder(const Network& network, const Recipe::State& recipe, const TaskOptions& options) {
  return why_no_decoder(recipe.trial_head(), fitting_decoders(network, recipe, options));
}

}  // namespace tercel
