#include "ov/request.h"

#include <algorithm>

#include "inference.h"
#include "ov/model.h"

using namespace tercel;
using namespace tercel::openvino;
using namespace tercel::openvino::ov;

namespace {

Tensor zeros(DType dtype, const Shape& shape) {
  Tensor tensor(dtype, shape);
  std::fill_n(tensor.data(), tensor.byte_size(), std::byte{0});
  return tensor;
}

/// A port's tensor is only made if it is asked for before the client or a run has brought one.
const Tensor& tensor_for(const Port& port, std::optional<Tensor>& tensor) {
  if (!tensor) tensor = is_static(port) ? zeros(port.dtype, *port.shape) : Tensor(port.dtype, {0});
  return *tensor;
}

bool fits(const Tensor& tensor, const Port& port) {
  const auto allowed = [](int64_t size, int64_t declared) { return declared == kDynamic || size == declared; };
  return tensor.dtype() == port.dtype && (!port.shape || std::ranges::equal(tensor.shape(), *port.shape, allowed));
}

}  // namespace

struct ov_infer_request_t {
  explicit ov_infer_request_t(const Model& compiled)
      : model(compiled),
        inputs(model.inputs().size()),
        outputs(model.outputs().size()),
        inference(model, [this](Request& request) { bind(request); }, [this](Request& request) { collect(request); }) {}

  void bind(Request& request) {
    for (size_t index = 0; index < inputs.size(); ++index) {
      const Port& port = model.inputs()[index];
      request.set_input(port.name, tensor_for(port, inputs[index]));
    }
    // An output of a fixed size stays at one address. One that is declared wrongly is as good as dynamic.
    for (size_t index = 0; index < outputs.size(); ++index) {
      const Port& port = model.outputs()[index];
      if (outputs[index] && is_static(port) && fits(*outputs[index], port)) {
        request.set_output(port.name, *outputs[index]);
      } else {
        outputs[index].reset();
      }
    }
  }

  void collect(const Request& request) {
    for (size_t index = 0; index < outputs.size(); ++index) outputs[index] = request.output(index);
  }

  const Tensor& tensor_at(SharedPort& shared) {
    const std::string name = shared.get().name;
    const std::vector<Port>& ports = shared.is_input ? model.inputs() : model.outputs();
    const auto port = std::ranges::find(ports, name, &Port::name);
    require(port != ports.end(), "port '{}' belongs to another model", name);
    return tensor_for(*port, (shared.is_input ? inputs : outputs)[port - ports.begin()]);
  }

  Model model;
  std::vector<std::optional<Tensor>> inputs;
  std::vector<std::optional<Tensor>> outputs;
  Inference inference;
};

ov_status_e ov_compiled_model_create_infer_request(const ov_compiled_model_t* compiled, ov_infer_request_t** request) {
  return call({compiled, request}, [&] { *request = new ov_infer_request_t(compiled->model); });
}

void ov_compiled_model_free(ov_compiled_model_t* compiled) { delete compiled; }

ov_status_e ov_infer_request_set_input_tensor(ov_infer_request_t* request, const ov_tensor_t* tensor) {
  return call({request, tensor}, [&] {
    const auto lock = request->inference.lock_idle();
    require(request->inputs.size() == 1, "the model has {} inputs, not one", request->inputs.size());
    const Port& port = request->model.inputs()[0];
    const Tensor& given = tensor->tensor;
    if (!fits(given, port)) {
      fail(Status::general_error, "input '{}' should be {}, got {}{}", port.name, describe(port),
           to_string(given.dtype()), to_string(given.shape()));
    }
    request->inputs[0] = given;
  });
}

ov_status_e ov_infer_request_get_tensor_by_const_port(ov_infer_request_t* request, const ov_output_const_port_t* port,
                                                      ov_tensor_t** tensor) {
  return call({request, port, tensor}, [&] {
    const auto lock = request->inference.lock_idle();
    *tensor = new ov_tensor_t{request->tensor_at(*port->shared)};
  });
}

ov_status_e ov_infer_request_infer(ov_infer_request_t* request) {
  return call({request}, [&] { request->inference.run(); });
}

ov_status_e ov_infer_request_start_async(ov_infer_request_t* request) {
  return call({request}, [&] { request->inference.start(); });
}

ov_status_e ov_infer_request_set_callback(ov_infer_request_t* request, const ov_callback_t* callback) {
  return call({request, callback}, [&] {
    request->inference.set_callback([callback] {
      if (callback->callback_func != nullptr) callback->callback_func(callback->args);
    });
  });
}

void ov_infer_request_free(ov_infer_request_t* request) { delete request; }
