#include "ov/model.h"

#include <algorithm>

using namespace tercel;
using namespace tercel::openvino;
using namespace tercel::openvino::ov;

namespace {

SharedPorts share(bool are_inputs, const std::vector<PortDetails>& details, const std::vector<Port>& ports) {
  SharedPorts shared;
  for (size_t index = 0; index < ports.size(); ++index) {
    shared.push_back(std::make_shared<SharedPort>(are_inputs, details[index], ports[index]));
  }
  return shared;
}

size_t find_named(const SharedPorts& ports, const std::string& name, std::string_view role) {
  const auto found = std::ranges::find_if(ports, [&](const auto& port) { return port->details.names.contains(name); });
  require(found != ports.end(), "there is no {} '{}'", role, name);
  return found - ports.begin();
}

}  // namespace

SharedModel::SharedModel(Reading reading)
    : network(std::move(reading.network)),
      inputs(share(true, reading.inputs, network.inputs())),
      outputs(share(false, reading.outputs, network.outputs())) {}

void SharedModel::update(Network changed) {
  network = std::move(changed);
  for (size_t index = 0; index < inputs.size(); ++index) inputs[index]->set(network.inputs()[index]);
  for (size_t index = 0; index < outputs.size(); ++index) outputs[index]->set(network.outputs()[index]);
}

size_t SharedModel::only_input() const {
  require(inputs.size() == 1, "the model has {} inputs, so one has to be named", inputs.size());
  return 0;
}

size_t SharedModel::input_named(const char* name) const { return find_named(inputs, name, "input"); }

size_t SharedModel::output_named(const char* name) const { return find_named(outputs, name, "output"); }

size_t SharedModel::output_at(size_t index) const {
  require(index < outputs.size(), Status::unknown_exception, "there is no output {} among {}", index, outputs.size());
  return index;
}

void ov_model_free(ov_model_t* model) { delete model; }

ov_status_e ov_model_const_input(const ov_model_t* model, ov_output_const_port_t** port) {
  return call({model, port},
              [&] { *port = new ov_output_const_port_t{model->shared->inputs[model->shared->only_input()]}; });
}

ov_status_e ov_model_const_input_by_name(const ov_model_t* model, const char* name, ov_output_const_port_t** port) {
  return call({model, name, port},
              [&] { *port = new ov_output_const_port_t{model->shared->inputs[model->shared->input_named(name)]}; });
}

ov_status_e ov_model_const_output_by_name(const ov_model_t* model, const char* name, ov_output_const_port_t** port) {
  return call({model, name, port},
              [&] { *port = new ov_output_const_port_t{model->shared->outputs[model->shared->output_named(name)]}; });
}

ov_status_e ov_model_const_output_by_index(const ov_model_t* model, size_t index, ov_output_const_port_t** port) {
  return call({model, port},
              [&] { *port = new ov_output_const_port_t{model->shared->outputs[model->shared->output_at(index)]}; });
}

ov_status_e ov_model_outputs_size(const ov_model_t* model, size_t* count) {
  return call({model, count}, [&] { *count = model->shared->outputs.size(); });
}

ov_status_e ov_model_reshape_single_input(const ov_model_t* model, ov_partial_shape_t shape) {
  return call({model}, [&] {
    require(shape.rank.min == shape.rank.max && shape.rank.min >= 0, "the new shape needs a fixed rank");
    require(shape.dims != nullptr || shape.rank.min == 0, Status::invalid_c_param, "the shape's dims are NULL");
    require(shape.rank.min <= Shape::kMaxRank, "a shape has at most {} dims", Shape::kMaxRank);
    Shape sizes;
    for (const auto& [min, max] : std::span(shape.dims, shape.rank.min)) sizes.push_back(min == max ? min : kDynamic);
    Network network = model->shared->network;
    network.reshape({{network.inputs()[model->shared->only_input()].name, sizes}});
    model->shared->update(std::move(network));
  });
}

ov_status_e ov_const_port_get_shape(const ov_output_const_port_t* port, ov_shape_t* shape) {
  return call({port, shape}, [&] {
    const Port now = port->shared->get();
    require(is_static(now), "'{}' is {}, which is not a fixed shape", now.name, describe(now));
    *shape = to_ov_shape(*now.shape);
  });
}

ov_status_e ov_port_get_element_type(const ov_output_const_port_t* port, ov_element_type_e* type) {
  return call({port, type}, [&] { *type = to_element_type(port->shared->get().dtype); });
}

ov_status_e ov_port_get_any_name(const ov_output_const_port_t* port, char** name) {
  return call({port, name}, [&] { *name = copy_text(*port->shared->details.names.begin()).release(); });
}

void ov_output_const_port_free(ov_output_const_port_t* port) { delete port; }
