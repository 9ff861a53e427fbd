#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <memory>

#include "arrays.h"
#include "frames.h"
#include "tercel/tercel.h"

namespace tercel::python {
namespace {

using namespace nb::literals;

/// Sizes by input name, with None for a dynamic axis.
using Shapes = std::map<std::string, std::vector<std::optional<std::int64_t>>>;

/// Text from a model or a path need not be UTF-8. Python's own convention for that lets a name round-trip.
nb::object to_python(std::string_view text) {
  return nb::steal(PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "surrogateescape"));
}

std::string input_name(nb::handle key) {
  if (!nb::isinstance<nb::str>(key)) throw nb::type_error("input names must be strings");
  const auto bytes = nb::steal<nb::bytes>(PyUnicode_AsEncodedString(key.ptr(), "utf-8", "surrogateescape"));
  if (!bytes.is_valid()) nb::raise_python_error();
  return {bytes.c_str(), bytes.size()};
}

Network read_network(nb::handle source) {
  if (PyObject_CheckBuffer(source.ptr()) && !nb::isinstance<nb::str>(source)) {
    Py_buffer view;
    if (PyObject_GetBuffer(source.ptr(), &view, PyBUF_SIMPLE) < 0) nb::raise_python_error();
    const std::unique_ptr<Py_buffer, decltype(&PyBuffer_Release)> release(&view, PyBuffer_Release);
    const nb::gil_scoped_release unlocked;
    return Network::from_memory({static_cast<const std::byte*>(view.buf), static_cast<std::size_t>(view.len)});
  }
  std::filesystem::path path;
  if (!nb::try_cast(source, path)) throw nb::type_error("a model is a path or ONNX bytes");
  const nb::gil_scoped_release unlocked;
  return Network::from_file(path);
}

/// A mapping from names, or one for a model's only input.
std::map<std::string, Preprocess> by_input(nb::handle preprocess, const Network& network) {
  if (preprocess.is_none()) return {};
  if (nb::isinstance<Preprocess>(preprocess)) {
    if (network.inputs().size() == 1) return {{network.inputs()[0].name, nb::cast<Preprocess>(preprocess)}};
    throw Error(ErrorCode::invalid_argument, "the model has " + std::to_string(network.inputs().size()) +
                                                 " inputs, so `preprocess` must be a mapping that names one");
  }
  std::map<std::string, Preprocess> named;
  if (!nb::try_cast(preprocess, named))
    throw nb::type_error("preprocess is a Preprocess, or a mapping of names to them");
  return named;
}

Model load(nb::handle source, ModelOptions options, const std::optional<Shapes>& shapes, nb::handle preprocess) {
  Network network = read_network(source);
  options.preprocess = by_input(preprocess, network);
  const nb::gil_scoped_release unlocked;
  if (shapes) {
    std::map<std::string, Shape> fixed;
    for (const auto& [name, dims] : *shapes) {
      Shape& shape = fixed[name];
      for (const auto& dim : dims) shape.push_back(dim.value_or(kDynamic));
    }
    network.reshape(fixed);
  }
  return Model(std::move(network), options);
}

nb::dict run(const Model& model, const nb::mapping& inputs) {
  // To Python's C API, lists and arrays are mappings too.
  if (!nb::hasattr(inputs, "items")) throw nb::type_error("inputs are a mapping of names to arrays");
  std::vector<nb::object> arrays;
  std::map<std::string, Tensor> tensors;
  std::map<std::string, std::vector<FrameRegion>> frames;
  for (const nb::handle item : inputs.items()) {
    const std::string name = input_name(item[0]);
    try {
      if (model.preprocess().contains(name) || nb::isinstance<Frame>(item[1])) {
        frames.emplace(name, to_batch(item[1]));
        continue;
      }
      auto [array, tensor] = view_array(item[1]);
      arrays.push_back(std::move(array));
      tensors.emplace(name, std::move(tensor));
    } catch (const Error& error) {
      throw Error(error.code(), "input '" + name + "': " + error.what());
    }
  }

  std::vector<Tensor> results;
  {
    const nb::gil_scoped_release unlocked;
    results = model.run(tensors, frames);
  }

  nb::dict outputs;
  for (std::size_t i = 0; i < results.size(); ++i) {
    outputs[to_python(model.outputs()[i].name)] = to_numpy(std::move(results[i]));
  }
  return outputs;
}

nb::object port_shape(const Port& port) {
  if (!port.shape) return nb::none();
  nb::list dims;
  for (const std::int64_t dim : *port.shape) dims.append(dim == kDynamic ? std::nullopt : std::optional(dim));
  return nb::tuple(dims);
}

nb::dict metadata(const Model& model) {
  nb::dict entries;
  for (const auto& [key, value] : model.metadata()) entries[to_python(key)] = to_python(value);
  return entries;
}

nb::dict attached(const Model& model) {
  nb::dict entries;
  for (const auto& [name, settings] : model.preprocess())
    entries[to_python(name)] = nb::cast(settings, nb::rv_policy::copy);
  return entries;
}

void bind_error(nb::module_& module) {
  PyObject* type =
      PyErr_NewExceptionWithDoc("tercel.Error", "A model could not be loaded or run.", PyExc_RuntimeError, nullptr);
  module.attr("Error") = nb::steal(type);
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void* error_type) {
        try {
          std::rethrow_exception(thrown);
        } catch (const Error& error) {
          PyErr_SetObject(static_cast<PyObject*>(error_type), to_python(error.what()).ptr());
        }
      },
      type);
}

void bind_port(nb::module_& module) {
  nb::class_<Port>(module, "Port", "One of a model's inputs or outputs.")
      .def_prop_ro("name", [](const Port& port) { return to_python(port.name); })
      .def_prop_ro("dtype", [](const Port& port) { return to_numpy(port.dtype); })
      .def_prop_ro("shape", port_shape, "Sizes, with None for a dynamic axis. None if even the rank is unknown.")
      .def("__repr__", [](const Port& port) { return to_python("<Port '" + port.name + "' " + describe(port) + ">"); });
}

void bind_model(nb::module_& module) {
  nb::class_<Model>(module, "Model", "A network prepared for a device. Any number of threads may run one model.")
      .def(
          "__init__",
          [](Model* self, nb::handle source, int threads, const std::string& device,
             const std::optional<Shapes>& shapes,
             nb::handle preprocess) { new (self) Model(load(source, {threads, device}, shapes, preprocess)); },
          "source"_a, "threads"_a = 0, nb::kw_only(), "device"_a = "cpu", "shapes"_a = nb::none(),
          "preprocess"_a = nb::none(),
          "Loads a model from a path or from ONNX bytes. `shapes` replaces the shapes of the inputs that it names. "
          "An input that is given a `preprocess` takes frames and regions.")
      .def("run", run, "inputs"_a, "Runs the model without the GIL, and returns its outputs by name, in its order.")
      .def_prop_ro("inputs", &Model::inputs, nb::rv_policy::copy)
      .def_prop_ro("outputs", &Model::outputs, nb::rv_policy::copy)
      .def_prop_ro("metadata", metadata)
      .def_prop_ro("preprocess", attached, "By input, what is attached to it, with its size, layout and type settled.")
      .def_prop_ro("threads", &Model::threads, "The most threads that one run uses.");
}

}  // namespace
}  // namespace tercel::python

NB_MODULE(_core, module) {
  using namespace tercel::python;
  // A model that is still referenced at exit is the program's business.
  nb::set_leak_warnings(false);
  import_numpy();
  module.attr("__version__") = to_python(tercel::version());
  bind_error(module);
  bind_port(module);
  bind_frame(module);
  bind_preprocess(module);
  bind_model(module);
}
