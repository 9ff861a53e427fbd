#pragma once

#include <nanobind/nanobind.h>

#include <map>
#include <string>
#include <vector>

#include "tercel/model.h"

/// Crossing between Python and models. Every function needs the GIL.
namespace tercel::python {

namespace nb = nanobind;

void bind_model(nb::module_& module);
void bind_request(nb::module_& module);

/// From a path or from ONNX bytes. `operators` may be None.
Network read_network(nb::handle source, nb::handle operators);

Precision to_precision(std::string_view word);

/// A string's bytes, as `to_python` would have made it of them. `what` is for the TypeError of anything else.
std::string to_bytes(nb::handle text, const char* what);

/// Each keeps its Python object alive.
struct Inputs {
  std::map<std::string, Tensor> tensors;
  std::map<std::string, std::vector<FrameRegion>> frames;
};

/// Those that `preprocess` names are pictures.
Inputs to_inputs(const nb::mapping& inputs, const std::map<std::string, Preprocess>& preprocess);

/// By name, in the model's order.
nb::dict to_outputs(const Model& model, std::vector<Tensor> results);

}  // namespace tercel::python
