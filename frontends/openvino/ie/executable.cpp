#include "ie/executable.h"

#include <algorithm>

#include "ie/frames.h"
#include "tercel/error.h"

using namespace tercel;
using namespace tercel::openvino;
using namespace tercel::openvino::ie;

namespace {

std::map<std::string, Conversion> conversions_for(const PortList& chosen, const std::vector<Port>& ports) {
  std::map<std::string, Conversion> conversions;
  for (const PortInfo& info : chosen) {
    const Port& port = ports[info.index];
    require(is_static(port), "'{}' is {}, and this API needs fixed sizes: reshape the network first", info.name,
            describe(port));
    const ie::Precision& precision = find_precision(info.precision);
    require(precision.dtype || info.precision == precision_of(port.dtype), Status::not_implemented,
            "'{}' cannot have the precision {}", info.name, precision.name);
    require(!info.takes_frames() || info.dims.rank() == 4, "'{}' is {}, so it cannot take pictures", info.name,
            describe(port));
    conversions[port.name] = info.takes_frames()
                                 ? Conversion{DType::f32}
                                 : Conversion{precision.dtype, memory_order(info.layout, info.dims.rank())};
  }
  return conversions;
}

/// 0 unless a part of the batch is the start of every blob.
int64_t batch_of(const ie_network& source) {
  const auto is_transposed = [](const PortInfo& port) { return port.layout == CN; };
  if (std::ranges::any_of(source.inputs, is_transposed) || std::ranges::any_of(source.outputs, is_transposed)) return 0;
  const auto first = std::ranges::min_element(source.inputs, {}, &PortInfo::index);
  return first != source.inputs.end() && first->dims.rank() > 0 ? first->dims[0] : 0;
}

/// Leaves the network as it is, and returns false, if its outputs would not follow.
bool free_the_batch(Network& network, int64_t batch) {
  std::map<std::string, Shape> shapes;
  for (const Port& input : network.inputs()) {
    if (input.shape->rank() > 0 && (*input.shape)[0] == batch) shapes[input.name] = *input.shape;
  }
  const auto reshaped = [&](int64_t size) {
    for (auto& [name, shape] : shapes) shape[0] = size;
    Network copy = network;
    copy.reshape(shapes);
    return copy;
  };
  const auto has_one_item = [&](const Port& single, const Port& whole) {
    Shape shape = *whole.shape;
    if (shape.rank() == 0 || std::exchange(shape[0], 1) != batch) return false;
    return single.shape == shape;
  };
  try {
    if (!std::ranges::equal(reshaped(1).outputs(), network.outputs(), has_one_item)) return false;
    network = reshaped(kDynamic);
    return true;
  } catch (const Error&) {
    return false;
  }
}

Loaded load(const ie_network& source, const Settings& settings) {
  Network network = source.network;
  const auto for_inputs = conversions_for(source.inputs, network.inputs());
  network.convert_outputs(conversions_for(source.outputs, network.outputs()));
  network.convert_inputs(for_inputs);

  ModelOptions options = settings.model_options();
  for (const PortInfo& input : source.inputs) {
    if (is_fused(input)) options.preprocess[network.inputs()[input.index].name] = preprocess_for(input);
  }
  const int64_t batch = settings.has_dynamic_batch() ? batch_of(source) : 0;
  const bool shrinks = batch > 1 && free_the_batch(network, batch);
  return {Model(std::move(network), options), source.inputs, source.outputs, batch, shrinks};
}

}  // namespace

ie_executable::ie_executable(ie_network snapshot, Settings chosen)
    : source(std::move(snapshot)),
      settings(std::move(chosen)),
      loaded(std::make_shared<Loaded>(load(source, settings))) {
  log("loaded", source.network.name());
}

void ie_exec_network_free(ie_executable_network_t** executable) { free_handle(executable); }

IEStatusCode ie_core_export_network(ie_executable_network_t* executable, const char* file) {
  return call({executable, file}, [&] { executable->source.for_export().save(file); });
}

IEStatusCode ie_exec_network_get_metric(const ie_executable_network_t* executable, const char* key, ie_param_t* value) {
  return call({executable, key, value}, [&] {
    const std::string_view name = key;
    if (name == "NETWORK_NAME") return set_text(*value, executable->source.network.name());
    if (name == "SUPPORTED_CONFIG_KEYS") return set_text(*value, Settings::keys());
    if (name == "SUPPORTED_METRICS") {
      return set_text(*value,
                      "NETWORK_NAME, SUPPORTED_METRICS, SUPPORTED_CONFIG_KEYS, OPTIMAL_NUMBER_OF_INFER_REQUESTS");
    }
    require(name == "OPTIMAL_NUMBER_OF_INFER_REQUESTS", "there is no metric '{}'", name);
    set_numbers(*value, {executable->settings.streams()});
  });
}

IEStatusCode ie_exec_network_get_config(const ie_executable_network_t* executable, const char* key, ie_param_t* value) {
  return call({executable, key, value}, [&] { set_text(*value, executable->settings.get(key)); });
}

IEStatusCode ie_exec_network_set_config(ie_executable_network_t* executable, const ie_config_t* config) {
  return call({executable, config}, [] { fail(Status::not_implemented, "a loaded network's settings are fixed"); });
}
