#include "quantize/intake.h"

#include "base/elements.h"
#include "runtime/network_state.h"
#include "tercel/request.h"

namespace tercel::quantize {
namespace {

/// How many samples of this size are kept: as many as are wanted, within a budget of memory.
size_t capacity_for(int64_t floats, int64_t wanted) {
  constexpr int64_t kBudget = 256 << 20;
  return std::clamp<int64_t>(kBudget / std::max<int64_t>(floats * sizeof(float), 1), 6, wanted);
}

int64_t elements_of(std::string_view name, const Shapes& shapes) {
  return shapes.contains(name) ? shapes.at(name).elements() : 0;
}

int64_t elements_of(std::span<const Port> ports, const Shapes& shapes) {
  int64_t total = 0;
  for (const Port& port : ports) total += elements_of(port.name, shapes);
  return total;
}

/// About how much of a sample waits between layers while biases are corrected.
int64_t waiting_elements(const Calibration& calibration) {
  int64_t largest = 0;
  for (const Product& product : calibration.products())
    largest = std::max(largest, elements_of(product.output(), calibration.shapes()));
  return 2 * largest;
}

/// The parts of the model would refuse the same, but not in the user's terms.
void check_inputs(const Model& model, const Tensors& inputs) {
  Request request(model);
  for (const auto& [name, tensor] : inputs) {
    find_port(model.inputs(), name, "input");
    request.set_input(name, tensor);
  }
  for (const Port& port : model.inputs())
    require_argument(inputs.contains(port.name), "input '{}' is missing", port.name);
}

Model tried_on(const Tensors& inputs, const Network& network, const ModelOptions& options) {
  Model model(network, options);
  check_inputs(model, inputs);
  model.run(inputs);
  return model;
}

bool holds_copy(std::span<const Sample> samples, const Tensors& inputs) {
  const auto are_identical = [](const auto& a, const auto& b) { return identical(a.second, b.second); };
  return std::ranges::any_of(
      samples, [&](const Sample& other) { return std::ranges::equal(inputs, other.inputs, are_identical); });
}

}  // namespace

Intake::Intake(const Network& network, const Document& document, const std::filesystem::path& path,
               const Tensors& first, const ModelOptions& options)
    : original_(tried_on(first, network, options)),
      calibration_(
          with_context([&] { return std::make_unique<Calibration>(document, first, options); }, "{}", path.native())),
      for_tuning_(
          capacity_for(elements_of(network.inputs(), calibration_->shapes()) + waiting_elements(*calibration_), 64)),
      for_checking_(capacity_for(elements_of(network.inputs(), calibration_->shapes()) +
                                     elements_of(network.outputs(), calibration_->shapes()),
                                 128)) {}

void Intake::add(Sample sample, double weight) {
  constexpr int64_t kCheckedEvery = 3;
  const Model& original = original_.value();
  check_inputs(original, sample.inputs);
  if (holds_copy(for_tuning(), sample.inputs) || holds_copy(for_checking(), sample.inputs)) return;
  if ((size_ + 1) % kCheckedEvery == 0) {
    sample.expected = original.run(sample.inputs);
    for_checking_.add(sample, weight);
  } else {
    calibration_->add(sample.inputs);
    for_tuning_.add(sample, weight);
  }
  ++size_;
}

}  // namespace tercel::quantize
