#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "commands/commands.h"
#include "presets/try_presets.h"
#include "tercel/error.h"
#include "tercel/request.h"
#include "text.h"

namespace tercel::cli {
namespace {

using Rows = std::vector<std::pair<std::string, std::string>>;

void print_section(std::string_view title, const Rows& rows) {
  if (rows.empty()) return;
  std::size_t width = 0;
  for (const auto& [name, value] : rows) width = std::max(width, name.size());
  fmt::print("{}\n", title);
  for (const auto& [name, value] : rows) fmt::print("  {:<{}}  {}\n", name, width, value);
}

Rows port_rows(const std::vector<Port>& ports) {
  Rows rows;
  for (const Port& port : ports) rows.emplace_back(printable(port.name), describe(port));
  return rows;
}

/// Metadata can hold a thousand labels.
std::string abridge(std::string_view value) {
  std::size_t shown = 80;
  if (value.size() <= shown) return printable(value);
  while (shown > 0 && (value[shown] & 0xc0) == 0x80) --shown;  // Not inside a UTF-8 character.
  return fmt::format("{}... ({} bytes)", printable(value.substr(0, shown)), value.size());
}

/// With the first few of the names.
std::string describe_labels(const std::vector<std::string>& labels) {
  constexpr std::size_t kShown = 3;
  std::string text = fmt::format("{}:", labels.size());
  for (const std::string& label : std::span(labels).first(std::min(labels.size(), kShown))) {
    text += fmt::format(" '{}'", abridge(label));
  }
  return labels.size() > kShown ? text + " ..." : text;
}

Rows recipe_rows(const Recipe& recipe) {
  Rows rows;
  for (const auto& [name, value, source] : recipe.entries()) {
    const std::string shown = name == "labels" ? describe_labels(recipe.labels()) : abridge(value);
    rows.emplace_back(name, fmt::format("{:<17}  ({})", shown.empty() ? "?" : shown,
                                        source == "caller" ? "flag" : printable(source)));
  }
  return rows;
}

/// Only a run tells, since shapes and branches decide what the steps are.
std::vector<StepProfile> steps_of(const Model& model, std::size_t memory_limit) {
  std::map<std::string, Tensor> inputs;
  make_up_inputs(model.inputs(), memory_limit, inputs);
  Request request(model);
  for (const auto& [name, tensor] : inputs) request.set_input(name, tensor);
  return request.profile();
}

Rows step_rows(const Model& model, std::size_t memory_limit) {
  Rows rows;
  for (const StepProfile& step : steps_of(model, memory_limit))
    rows.emplace_back(step.output, fmt::format("{}  ({})", printable(step.kernel), printable(step.node)));
  return rows;
}

Rows steps_on_cpu(const Model& model, std::size_t memory_limit) {
  Rows rows;
  for (const StepProfile& step : steps_of(model, memory_limit)) {
    Rows::value_type row(printable(step.node), printable(step.kernel));
    if (step.on_host && std::ranges::count(rows, row) == 0) rows.push_back(std::move(row));
  }
  return rows;
}

void print_steps_on_cpu(const Model& model, std::size_t memory_limit) {
  try {
    const Rows rows = steps_on_cpu(model, memory_limit);
    rows.empty() ? fmt::print("every step runs on the GPU\n") : print_section("steps on the CPU", rows);
  } catch (const std::runtime_error& failure) {
    const auto* error = dynamic_cast<const Error*>(&failure);
    if (error != nullptr && (error->code() == ErrorCode::device || error->code() == ErrorCode::out_of_memory)) throw;
    fmt::print("cannot tell which steps run on the CPU\n  {}\n", printable(failure.what()));
  }
}

bool may_take_pictures(const Network& network) {
  return std::ranges::any_of(network.inputs(), [](const Port& port) { return port.shape && port.shape->rank() == 4; });
}

}  // namespace

int inspect(const ModelArguments& model_arguments, const InspectArguments& arguments) {
  const Network network = load_network(model_arguments);
  const Model model(network, model_arguments.options);
  print_section("inputs", port_rows(model.inputs()));
  print_section("outputs", port_rows(model.outputs()));
  Rows metadata;
  for (const auto& [key, value] : model.metadata()) metadata.emplace_back(printable(key), abridge(value));
  print_section("metadata", metadata);
  if (arguments.steps)
    print_section("steps (products are f32, unless marked i8 or i16)",
                  step_rows(model, model_arguments.options.memory_limit));
  if (model.location() != Location()) print_steps_on_cpu(model, model_arguments.options.memory_limit);

  if (arguments.sample_folder) return try_presets(network, model_arguments, arguments);
  const bool asked = arguments.task || !arguments.settings.empty();
  if (!asked && !may_take_pictures(network)) return 0;
  const TaskOptions options = task_options(model_arguments, network, arguments.settings, arguments.inputs);
  try {
    const Recipe recipe(network, model_arguments.path, arguments.task, options);
    print_section(fmt::format("settings for {}", to_string(recipe.task())), recipe_rows(recipe));
  } catch (const Error& error) {
    if (asked) throw;
    fmt::print("no settings for pictures\n  {}\n", error.what());
  }
  return 0;
}

}  // namespace tercel::cli
