#include "quantize/intake.h"

#include "runtime/network_state.h"
#include "tercel/request.h"

namespace tercel::quantize {
namespace {

/// How many samples of this size fit the budget of memory for each reservoir.
size_t capacity_for(double floats) {
  constexpr double kBudget = 256 << 20;
  return static_cast<size_t>(std::max(kBudget / std::max(floats * sizeof(float), 1.0), 6.0));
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

size_t hash_of(const Tensors& inputs) {
  size_t hash = 0;
  for (const auto& [name, tensor] : inputs)
    hash =
        31 * hash + std::hash<std::string_view>()({reinterpret_cast<const char*>(tensor.data()), tensor.byte_size()});
  return hash;
}

}  // namespace

Intake::Intake(const Network& network, const Document& document, const std::filesystem::path& path,
               const Tensors& first, const ModelOptions& options)
    : original_(tried_on(first, network, options)),
      calibration_(
          with_context([&] { return std::make_unique<Calibration>(document, first, options); }, "{}", path.native())) {}

/// A sample's other tensors are taken to grow with its inputs.
void Intake::limit_for(const Tensors& inputs) {
  const Shapes& first = calibration_->shapes();
  double elements = 0;
  for (const auto& [name, tensor] : inputs) elements += static_cast<double>(tensor.elements());
  const double growth =
      elements / static_cast<double>(std::max<int64_t>(elements_of(original_.value().inputs(), first), 1));
  for_tuning_.limit(capacity_for(elements + growth * static_cast<double>(waiting_elements(*calibration_))));
  for_checking_.limit(
      capacity_for(elements + 2 * growth * static_cast<double>(elements_of(original_.value().outputs(), first))));
}

void Intake::add(Sample sample, double weight) {
  constexpr int64_t kCheckedEvery = 3;
  const Model& original = original_.value();
  check_inputs(original, sample.inputs);
  const size_t hash = hash_of(sample.inputs);
  if (hashes_.contains(hash)) return;
  limit_for(sample.inputs);
  if ((size() + 1) % kCheckedEvery == 0) {
    sample.expected = original.run(sample.inputs);
    for_checking_.add(sample, weight);
  } else {
    calibration_->add(sample.inputs);
    for_tuning_.add(sample, weight);
  }
  hashes_.insert(hash);
}

}  // namespace tercel::quantize
