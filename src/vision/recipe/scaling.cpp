#include "vision/recipe/scaling.h"

#include <algorithm>

#include "base/error.h"
#include "vision/recipe/filter_check.h"
#include "vision/recipe/presets.h"
#include "vision/recipe/text.h"

namespace tercel {
namespace {

/// Bytes are given as they are, which leaves only the order of the channels open.
bool is_scaling_known(const PicturePort& input, const Statements& statements) {
  return statements.has_scaling() ||
         (input.dtype == DType::u8 && (input.channels == 1 || statements.has("channel-order")));
}

[[noreturn]] void refuse_to_guess(const Recipe::State& recipe, const Statements& statements) {
  const std::string advice =
      fmt::format("set --preset (preset= in code) to {}", alternatives(presets_for(recipe.input)));
  require_argument(recipe.task != Task::filter,
                   "the model does not say how its pixels are scaled, and a test picture does not show it; {}", advice);
  std::string unsure;
  for (const char* name : {"size", "fit"}) {
    const Statement& statement = statements.settings.at(name);
    if (statement.source == kDefault) unsure += fmt::format(", and --{} unless it is {}", name, statement.value);
  }
  const bool can_try = recipe.task == Task::classify || statements.parsed().decoder != nullptr;
  fail(ErrorCode::invalid_argument, "the model does not say how its pixels are scaled; {}{}{}", advice, unsure,
       can_try ? ". `tercel inspect MODEL --try FOLDER` ranks the presets on your pictures" : "");
}

/// Whether settings of the scaling are meant for pixels that run to 255. A mean of 127.5 or a deviation of 58 makes no
/// sense for those that run to 1.
bool is_in_levels(const Preprocess& stated) {
  return stated.divisor == 1 || std::ranges::max(stated.mean) > 1 || std::ranges::max(stated.std) > 10;
}

/// Takes back the parts of another library's scaling that are for 0..1, if the user's own parts are for 0..255.
void keep_one_unit(Statements& statements) {
  Statements own = statements;
  own.retract_scaling();
  if (!is_in_levels(own.parsed().preprocess)) return;
  for (const char* name : {"divisor", "mean", "std"}) {
    Settings part;
    if (statements.has(name)) apply_setting(name, statements.settings.at(name).value, part);
    if (!is_in_levels(part.preprocess)) statements.retract({name});
  }
}

/// One who gives a part of the scaling has given all of it: the rest stays neutral.
void complete_scaling(const PicturePort& input, Statements& statements) {
  if (input.dtype == DType::u8) {
    const auto preset = statements.settings.find("preset");
    if (preset != statements.settings.end() && !preset->second.value.starts_with("bytes")) {
      fail(ErrorCode::invalid_argument, "input {} takes bytes, so the preset is {}, not {}", excerpt(input.name),
           alternatives(presets_for(input)), preset->second.value);
    }
    statements.retract_scaling();
    statements.suggest("divisor=1", kDefault);
  }
  keep_one_unit(statements);
  statements.suggest(is_in_levels(statements.parsed().preprocess) ? "divisor=1" : "divisor=255", kDefault);
  if (input.channels == 3) statements.suggest("channel-order=rgb", kDefault);
}

}  // namespace

void settle_scaling(const Network& network, const Recipe::State& recipe, const TaskOptions& options,
                    Statements& statements) {
  const bool is_known = is_scaling_known(recipe.input, statements);
  const bool is_filter = recipe.task == Task::filter;
  if (!is_known && !(is_filter && prove_filter_scaling(network, recipe, options, statements)))
    refuse_to_guess(recipe, statements);
  complete_scaling(recipe.input, statements);
  if (is_known && is_filter && !statements.has("output-divisor"))
    settle_output_scaling(network, recipe, options, statements);
}

}  // namespace tercel
