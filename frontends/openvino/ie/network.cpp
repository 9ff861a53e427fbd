#include "ie/network.h"

#include <algorithm>
#include <span>

#include "support/text.h"
#include "tercel/error.h"

using namespace tercel;
using namespace tercel::openvino;
using namespace tercel::openvino::ie;

std::optional<size_t> ie::find_port(const PortList& ports, std::string_view name) {
  const auto found = std::ranges::lower_bound(ports, name, std::less(), &PortInfo::name);
  return found != ports.end() && found->name == name ? std::optional<size_t>(found - ports.begin()) : std::nullopt;
}

namespace {

precision_e input_precision(DType dtype) { return dtype == DType::f16 ? FP32 : precision_of(dtype); }

precision_e output_precision(DType dtype) {
  return dtype == DType::i32 || dtype == DType::u32 || dtype == DType::i64 || dtype == DType::u64 ? I32 : FP32;
}

std::map<std::string, Conversion> legacy_forms(std::span<const Port> ports, std::span<const PortDetails> details) {
  std::map<std::string, Conversion> forms;
  for (size_t index = 0; index < ports.size(); ++index) {
    if (details[index].legacy_form != Conversion()) forms[ports[index].name] = details[index].legacy_form;
  }
  return forms;
}

/// Of several results with one name, the first stays.
void sort_by_name(PortList& ports) {
  std::ranges::stable_sort(ports, {}, &PortInfo::name);
  ports.erase(std::ranges::unique(ports, {}, &PortInfo::name).begin(), ports.end());
}

PortList list_ports(std::span<const Port> ports, std::span<const PortDetails> details,
                    precision_e (*default_precision)(DType)) {
  PortList list;
  for (size_t index = 0; index < ports.size(); ++index) {
    const PortDetails& known = details[index];
    PortInfo info{.name = known.legacy_name.empty() ? ports[index].name : known.legacy_name,
                  .index = index,
                  .bounds = known.bounds,
                  .precision = default_precision(ports[index].dtype),
                  .layout = SCALAR};
    const Shape& order = known.legacy_form.order;
    if (order.rank() == known.bounds.rank()) {
      std::ranges::transform(order, info.bounds.begin(), [&](int axis) { return known.bounds[axis]; });
    }
    list.push_back(std::move(info));
  }
  sort_by_name(list);
  return list;
}

void take_dims(std::span<const Port> ports, PortList& list) {
  for (PortInfo& info : list) {
    Shape dims = ports[info.index].shape.value_or(Shape{kDynamic});
    std::ranges::replace(dims, kDynamic, 0);
    if (dims.rank() != info.dims.rank()) info.layout = default_layout(dims.rank());
    info.dims = dims;
  }
}

void choose(PortInfo& port, precision_e precision) { port.precision = find_precision(precision).value; }

void choose(PortInfo& port, layout_e layout) {
  require_layout(layout, port.dims.rank());
  port.layout = layout;
}

void choose(PortInfo& port, resize_alg_e resize) {
  require(resize >= NO_RESIZE && resize <= RESIZE_AREA, "there is no resize algorithm {}", static_cast<int>(resize));
  port.resize = resize;
}

void choose(PortInfo& port, colorformat_e color) {
  require(color >= RAW && color <= I420, "there is no color format {}", static_cast<int>(color));
  port.color = color;
}

// An export has two entries for each port; docs/saved-networks.md describes them.

std::string key_of(std::string_view side, size_t index, std::string_view field) {
  return fmt::format("ie/{}/{}/{}", side, index, field);
}

void note_ports(const PortList& ports, std::string_view side, std::map<std::string, std::string>& metadata) {
  for (const PortInfo& port : ports) {
    metadata[key_of(side, port.index, "name")] = port.name;
    metadata[key_of(side, port.index, "settings")] =
        fmt::format("{},{},{},{}", +port.precision, +port.layout, +port.resize, +port.color);
  }
}

PortList noted_ports(const PortList& ports, std::string_view side, const std::map<std::string, std::string>& metadata) {
  PortList noted;
  for (PortInfo port : ports) {
    const auto name = metadata.find(key_of(side, port.index, "name"));
    const auto settings = metadata.find(key_of(side, port.index, "settings"));
    if (name == metadata.end() || settings == metadata.end()) continue;
    const std::vector<std::string_view> items = split_list(settings->second);
    require(items.size() == 4, "{} is damaged", settings->first);
    const auto number = [&](int item) { return parse_number<int>(items[item]).value_or(-1); };
    port.name = name->second;
    choose(port, static_cast<precision_e>(number(0)));
    choose(port, static_cast<layout_e>(number(1)));
    choose(port, static_cast<resize_alg_e>(number(2)));
    choose(port, static_cast<colorformat_e>(number(3)));
    noted.push_back(std::move(port));
  }
  sort_by_name(noted);
  return noted;
}

}  // namespace

ie_network::ie_network(Reading reading) : network(std::move(reading.network)) {
  network.convert_inputs(legacy_forms(network.inputs(), reading.inputs));
  network.convert_outputs(legacy_forms(network.outputs(), reading.outputs));
  inputs = list_ports(network.inputs(), reading.inputs, input_precision);
  outputs = list_ports(network.outputs(), reading.outputs, output_precision);
  update_dims();
}

void ie_network::restore_ports() {
  inputs = noted_ports(inputs, "input", network.metadata());
  outputs = noted_ports(outputs, "output", network.metadata());
  require(inputs.size() == network.inputs().size() && !outputs.empty(), "this is a model, not an exported network");
}

Network ie_network::for_export() const {
  std::map<std::string, std::string> metadata;
  note_ports(inputs, "input", metadata);
  note_ports(outputs, "output", metadata);
  Network noted = network;
  noted.add_metadata(metadata);
  return noted;
}

void ie_network::update_dims() {
  std::map<std::string, Shape> largest;
  for (const PortInfo& input : inputs) {
    const Port& port = network.inputs()[input.index];
    if (port.shape && input.bounds.rank() > 0 && input.bounds != *port.shape) largest[port.name] = input.bounds;
  }
  Network shown = network;
  try {
    shown.reshape(largest);
  } catch (const Error& error) {
    log("the inputs' upper bounds are not used", error.what());
  }
  take_dims(shown.inputs(), inputs);
  take_dims(shown.outputs(), outputs);
}

namespace {

using Side = PortList ie_network::*;
constexpr Side kInputs = &ie_network::inputs;
constexpr Side kOutputs = &ie_network::outputs;

size_t place_of(const ie_network& network, Side side, const char* name) {
  const std::optional<size_t> place = find_port(network.*side, name);
  require(place.has_value(), Status::not_found, "there is no {} '{}'", side == kInputs ? "input" : "output", name);
  return *place;
}

IEStatusCode get_name(const ie_network* network, Side side, size_t index, char** name,
                      const char* function = __builtin_FUNCTION()) {
  const auto body = [&] {
    const PortList& ports = network->*side;
    require(index < ports.size(), Status::out_of_bounds, "there is no port {} among {}", index, ports.size());
    *name = copy_text(ports[index].name).release();
  };
  return call({network, name}, body, function);
}

template <class Choice>
IEStatusCode get(const ie_network* network, Side side, const char* name, Choice PortInfo::* field, Choice* choice,
                 const char* function = __builtin_FUNCTION()) {
  const auto body = [&] { *choice = (network->*side)[place_of(*network, side, name)].*field; };
  return call({network, name, choice}, body, function);
}

template <class Choice>
IEStatusCode set(ie_network* network, Side side, const char* name, Choice choice,
                 const char* function = __builtin_FUNCTION()) {
  return call({network, name}, [&] { choose((network->*side)[place_of(*network, side, name)], choice); }, function);
}

}  // namespace

void ie_network_free(ie_network_t** network) { free_handle(network); }

IEStatusCode ie_network_get_name(const ie_network_t* network, char** name) {
  return call({network, name}, [&] { *name = copy_text(network->network.name()).release(); });
}

void ie_network_name_free(char** name) {
  if (name != nullptr) delete[] std::exchange(*name, nullptr);
}

IEStatusCode ie_network_get_inputs_number(const ie_network_t* network, size_t* count) {
  return call({network, count}, [&] { *count = network->inputs.size(); });
}

IEStatusCode ie_network_get_outputs_number(const ie_network_t* network, size_t* count) {
  return call({network, count}, [&] { *count = network->outputs.size(); });
}

IEStatusCode ie_network_get_input_name(const ie_network_t* network, size_t index, char** name) {
  return get_name(network, kInputs, index, name);
}

IEStatusCode ie_network_get_output_name(const ie_network_t* network, size_t index, char** name) {
  return get_name(network, kOutputs, index, name);
}

IEStatusCode ie_network_get_input_dims(const ie_network_t* network, const char* name, dimensions_t* dims) {
  return call({network, name, dims},
              [&] { *dims = to_dimensions(network->inputs[place_of(*network, kInputs, name)].dims); });
}

IEStatusCode ie_network_get_output_dims(const ie_network_t* network, const char* name, dimensions_t* dims) {
  return call({network, name, dims},
              [&] { *dims = to_dimensions(network->outputs[place_of(*network, kOutputs, name)].dims); });
}

IEStatusCode ie_network_get_input_precision(const ie_network_t* network, const char* name, precision_e* precision) {
  return get(network, kInputs, name, &PortInfo::precision, precision);
}

IEStatusCode ie_network_set_input_precision(ie_network_t* network, const char* name, precision_e precision) {
  return set(network, kInputs, name, precision);
}

IEStatusCode ie_network_get_output_precision(const ie_network_t* network, const char* name, precision_e* precision) {
  return get(network, kOutputs, name, &PortInfo::precision, precision);
}

IEStatusCode ie_network_set_output_precision(ie_network_t* network, const char* name, precision_e precision) {
  return set(network, kOutputs, name, precision);
}

IEStatusCode ie_network_get_input_layout(const ie_network_t* network, const char* name, layout_e* layout) {
  return get(network, kInputs, name, &PortInfo::layout, layout);
}

IEStatusCode ie_network_set_input_layout(ie_network_t* network, const char* name, layout_e layout) {
  return set(network, kInputs, name, layout);
}

IEStatusCode ie_network_get_output_layout(const ie_network_t* network, const char* name, layout_e* layout) {
  return get(network, kOutputs, name, &PortInfo::layout, layout);
}

IEStatusCode ie_network_set_output_layout(ie_network_t* network, const char* name, layout_e layout) {
  return set(network, kOutputs, name, layout);
}

IEStatusCode ie_network_get_input_resize_algorithm(const ie_network_t* network, const char* name,
                                                   resize_alg_e* resize) {
  return get(network, kInputs, name, &PortInfo::resize, resize);
}

IEStatusCode ie_network_set_input_resize_algorithm(ie_network_t* network, const char* name, resize_alg_e resize) {
  return set(network, kInputs, name, resize);
}

IEStatusCode ie_network_get_color_format(const ie_network_t* network, const char* name, colorformat_e* color) {
  return get(network, kInputs, name, &PortInfo::color, color);
}

IEStatusCode ie_network_set_color_format(ie_network_t* network, const char* name, colorformat_e color) {
  return set(network, kInputs, name, color);
}

IEStatusCode ie_network_get_input_shapes(ie_network_t* network, input_shapes_t* shapes) {
  return call({network, shapes}, [&] {
    const size_t count = network->inputs.size();
    input_shapes_t made{new input_shape_t[count]{}, count};
    const Cleanup cleanup(&made, ie_network_input_shapes_free);
    for (size_t index = 0; index < count; ++index) {
      made.shapes[index].shape = to_dimensions(network->inputs[index].dims);
      made.shapes[index].name = copy_text(network->inputs[index].name).release();
    }
    *shapes = std::exchange(made, {});
  });
}

void ie_network_input_shapes_free(input_shapes_t* shapes) {
  if (shapes == nullptr || shapes->shapes == nullptr) return;
  for (const input_shape_t& shape : std::span(shapes->shapes, shapes->shape_num)) delete[] shape.name;
  delete[] std::exchange(*shapes, {}).shapes;
}

IEStatusCode ie_network_reshape(ie_network_t* network, input_shapes_t shapes) {
  return call({network}, [&] {
    require(shapes.shapes != nullptr || shapes.shape_num == 0, "the list of shapes is NULL");
    ie_network reshaped = *network;
    std::map<std::string, Shape> wanted;
    for (const input_shape_t& shape : std::span(shapes.shapes, shapes.shape_num)) {
      require(shape.name != nullptr, "a shape's name is NULL");
      const std::optional<size_t> place = find_port(reshaped.inputs, shape.name);
      if (!place) continue;
      PortInfo& input = reshaped.inputs[*place];
      wanted[reshaped.network.inputs()[input.index].name] = to_shape(shape.shape);
      input.bounds = {};
    }
    reshaped.network.reshape(wanted);
    reshaped.update_dims();
    *network = std::move(reshaped);
  });
}
