// Python functions as kernels, as _operators.py presents them.

#include "tercel/operators.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "arrays.h"
#include "bindings.h"
#include "interpreter.h"
#include "tercel/error.h"

namespace tercel::python {
namespace {

/// Runs `body` with the GIL. What Python raises becomes the cause of an `Error`, which the engine names the node in.
void call_operator(const std::function<void()>& body) {
  with_gil([&] {
    try {
      body();
    } catch (const nb::python_error& error) {
      const nb::object lines = nb::module_::import_("traceback").attr("format_exception_only")(error.value());
      const std::string message = to_bytes(nb::str("").attr("join")(lines).attr("strip")(), "messages");
      throw Error(ErrorCode::invalid_argument, message, std::make_exception_ptr(Raised(share(error.value()))));
    }
  });
}

nb::object to_value(const NodeInfo::Attribute& attribute) {
  const auto convert = []<class T>(const T& value) -> nb::object {
    if constexpr (std::is_same_v<T, std::string>) {
      return to_python(value);
    } else if constexpr (std::is_same_v<T, std::vector<std::string>>) {
      nb::list texts;
      for (const std::string& text : value) texts.append(to_python(text));
      return texts;
    } else if constexpr (std::is_same_v<T, Tensor>) {
      return to_numpy(value.clone());
    } else if constexpr (std::is_same_v<T, NodeInfo::Untyped>) {
      return nb::none();
    } else {
      return nb::cast(value);
    }
  };
  return std::visit(convert, attribute);
}

/// By name, with None for IR's text, which has to be asked for as some type.
nb::dict attributes_of(const NodeInfo& node) {
  nb::dict attributes;
  for (const auto& [name, value] : node.attributes) attributes[to_python(name)] = to_value(value);
  return attributes;
}

template <class T>
nb::object attribute_as(const NodeInfo& node, nb::handle name) {
  return to_value(node.get<T>(to_bytes(name, "attributes' names")));
}

class PythonKernel final : public Kernel {
 public:
  /// `factory` gives the node's function and its shape rule, or None for that.
  PythonKernel(const Shared& factory, const NodeInfo& node) {
    call_operator([&] {
      const nb::object made = nb::handle(factory.get())(nb::cast(node, nb::rv_policy::copy));
      run_ = share(made[0]);
      if (!made[1].is_none()) infer_ = share(made[1]);
    });
  }

  void run(KernelContext& context) const override {
    // Python may keep an array for ever, if only in a traceback, so it gets copies.
    std::vector<std::optional<Tensor>> inputs(context.node().inputs.size());
    for (size_t index = 0; index < inputs.size(); ++index) {
      if (context.has_input(index)) inputs[index] = context.input(index).clone();
    }
    call_operator([&] {
      nb::list arguments;
      for (const std::optional<Tensor>& input : inputs) arguments.append(input ? to_numpy(*input) : nb::none());
      const nb::object results = nb::handle(run_.get())(*arguments);
      for (size_t index = 0; index < nb::len(results); ++index) {
        if (results[index].is_none()) continue;
        const auto [array, result] = view_array(results[index]);
        std::copy_n(result.data(), result.byte_size(), context.output(index, result.dtype(), result.shape()).data());
      }
    });
  }

  OutputSpecs infer(InputSpecs inputs) const override {
    OutputSpecs outputs;
    if (!infer_) return outputs;
    call_operator([&] {
      nb::list arguments;
      for (const std::optional<TensorSpec>& input : inputs) {
        arguments.append(input ? nb::make_tuple(to_numpy(input->dtype), Dims(input->shape.begin(), input->shape.end()))
                               : nb::object(nb::none()));
      }
      for (const nb::handle spec : nb::handle(infer_.get())(*arguments)) {
        const auto dims = nb::cast<Dims>(spec[1]);
        outputs.push_back({view_array(spec[0]).tensor.dtype(), Shape(dims.begin(), dims.end())});
      }
    });
    return outputs;
  }

 private:
  using Dims = std::vector<std::int64_t>;

  Shared run_;    ///< Returns a sequence of arrays.
  Shared infer_;  ///< Returns, for each output, an empty array of its type, and its shape.
};

void add(Operators& operators, nb::handle domain, nb::handle name, int version, nb::handle factory) {
  operators.add({to_bytes(domain, "domains"), to_bytes(name, "operators' names"), version},
                [held = share(factory)](const NodeInfo& node) { return std::make_unique<PythonKernel>(held, node); });
}

}  // namespace

void bind_operators(nb::module_& module) {
  nb::class_<NodeInfo>(module, "Node")
      .def("input_count", [](const NodeInfo& node) { return node.inputs.size(); })
      .def("attributes", attributes_of)
      .def("integer", attribute_as<std::int64_t>)
      .def("number", attribute_as<double>)
      .def("text", attribute_as<std::string>)
      .def("integers", attribute_as<std::vector<std::int64_t>>)
      .def("numbers", attribute_as<std::vector<double>>)
      .def("texts", attribute_as<std::vector<std::string>>);
  nb::class_<Operators>(module, "Operators").def(nb::init()).def("_add", add).def("_load", &Operators::load);
}

}  // namespace tercel::python
