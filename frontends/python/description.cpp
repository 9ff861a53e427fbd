// What `InferenceSession` shows of an ONNX file beyond what a `Model` has.

#include "../onnxruntime/description.h"

#include <nanobind/stl/filesystem.h>

#include "bindings.h"
#include "interpreter.h"

namespace tercel::python {
namespace {

/// The fields of a `ModelMetadata`, and the names of each tensor's axes. `source` is `bytes` or a path.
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
  nb::dict axes;
  for (const auto& [name, info] : description.declared) {
    nb::list symbols;
    for (const std::string& symbol : info.symbols) symbols.append(to_python(symbol));
    axes[to_python(name)] = symbols;
  }
  return nb::make_tuple(fields, axes);
}

}  // namespace

void bind_description(nb::module_& module) { module.def("describe_onnx", describe_onnx); }

}  // namespace tercel::python
