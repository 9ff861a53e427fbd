// What `InferenceSession` shows of an ONNX file beyond what a `Model` has.

#include "../onnxruntime/description.h"

#include <nanobind/stl/filesystem.h>

#include "bindings.h"
#include "interpreter.h"
#include "tercel/network.h"

namespace tercel::python {
namespace {

/// For each axis its size, or else its name, or else None.
nb::list declared_shape(const ort::TensorInfo& info) {
  nb::list shape;
  for (std::size_t axis = 0; axis < info.dims.size(); ++axis) {
    if (info.dims[axis] <= 0 && !info.symbols[axis].empty()) {
      shape.append(to_python(info.symbols[axis]));
    } else if (info.dims[axis] == kDynamic) {
      shape.append(nb::none());
    } else {
      shape.append(info.dims[axis]);
    }
  }
  return shape;
}

/// The fields of a `ModelMetadata`, each tensor's shape, and the inputs' names. `source` is `bytes` or a path.
nb::tuple describe_onnx(nb::handle source) {
  nb::bytes bytes;
  const ort::Description description = nb::try_cast(source, bytes)
                                           ? ort::describe_model({bytes.c_str(), bytes.size()})
                                           : ort::describe_model_file(nb::cast<std::filesystem::path>(source));
  const ort::Metadata& metadata = description.metadata;
  nb::dict fields;
  fields["producer_name"] = to_python(metadata.producer);
  fields["graph_name"] = to_python(metadata.graph_name);
  fields["domain"] = to_python(metadata.domain);
  fields["description"] = to_python(metadata.description);
  fields["graph_description"] = to_python(metadata.graph_description);
  fields["version"] = metadata.version;
  nb::dict shapes;
  for (const auto& [name, info] : description.declared) shapes[to_python(name)] = declared_shape(info);
  nb::list inputs;
  for (const std::string& name : description.inputs) inputs.append(to_python(name));
  return nb::make_tuple(fields, shapes, inputs);
}

}  // namespace

void bind_description(nb::module_& module) { module.def("describe_onnx", describe_onnx); }

}  // namespace tercel::python
