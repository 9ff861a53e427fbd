#include "vision/recipe/decoder_choice.h"

#include <algorithm>

#include "base/error.h"
#include "base/failure.h"
#include "vision/recipe/test_picture.h"
#include "vision/recipe/trial_model.h"

namespace tercel {
namespace {

/// Takes the decoders that `is_unfit` for the values of a test picture out of `choices`.
void try_on_picture(std::vector<const DecoderKind*>& choices, const Network& network, const Recipe::State& recipe,
                    const TaskOptions& options, FunctionRef<bool(const DecoderKind&, const Head&)> is_unfit) {
  if (choices.empty()) return;
  const int width = static_cast<int>(recipe.trial_input.width), height = static_cast<int>(recipe.trial_input.height);
  std::vector<Tensor> outputs;
  try {
    outputs = TrialModel(network, recipe, options).run(test_picture(width, height), recipe.settings.preprocess);
  } catch (const Error& error) {
    if (is_circumstantial(error)) throw;
    return;  // The fault is reported once the model is used.
  }
  const Head head = recipe.head_of(outputs, width, height);
  std::erase_if(choices, [&](const DecoderKind* decoder) { return is_unfit(*decoder, head); });
}

/// The decoders that the shapes suggest, less those that make nonsense of the values for a test picture.
std::vector<const DecoderKind*> fitting_decoders(const Network& network, const Recipe::State& recipe,
                                                 const TaskOptions& options) {
  std::vector<const DecoderKind*> choices = offered_decoders(recipe.trial_head());
  try_on_picture(choices, network, recipe, options, [](const DecoderKind& decoder, const Head& head) {
    if (decoder.match(head).degree < Match::plausible) return true;
    const std::vector<Candidate> found = decoder.decode(head).candidates;
    return has_wild_score(found) || !why_misplaced(found, head).empty();
  });
  return choices;
}

}  // namespace

const DecoderKind* family_of(const Network& network, const Recipe::State& recipe, const TaskOptions& options) {
  const Head head = recipe.trial_head();
  const DecoderKind* named = recipe.settings.decoder;
  if (named == nullptr) {
    std::vector<const DecoderKind*> likely = likely_decoders(head);
    if (std::ranges::any_of(likely, [&](const DecoderKind* decoder) { return decoder->match(head).awaits_values; })) {
      try_on_picture(likely, network, recipe, options, [](const DecoderKind& decoder, const Head& with_values) {
        return decoder.match(with_values).degree < Match::likely;
      });
    }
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
