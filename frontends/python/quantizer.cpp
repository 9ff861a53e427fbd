// The quantiser, as _quantize.py calls it.

#include "tercel/quantizer.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "frames.h"
#include "interpreter.h"
#include "models.h"
#include "names.h"

namespace tercel::python {
namespace {

/// `request` is a `_Loading`.
void construct_quantizer(Quantizer* self, nb::handle request, const std::filesystem::path& output,
                         const std::optional<std::string>& task, std::optional<double> max_loss, nb::handle progress) {
  QuantizerOptions options{.recipe = to_task_options(request), .max_loss = max_loss};
  if (task) options.task = Names<Task, 3>{"task", {"classify", "detect", "filter"}}.parse(*task);
  options.recipe.model.operators = to_operators(request.attr("operators"));
  options.progress = [call = share(progress)](std::string_view stage, double done) {
    with_gil([&] { nb::handle(call.get())(to_python(stage), done); });
  };
  const auto path = nb::cast<std::filesystem::path>(request.attr("path"));
  const Unlocked unlocked;
  new (self) Quantizer(path, output, std::move(options));
}

nb::list list_of_names(const std::vector<std::string>& names) {
  nb::list list;
  for (const std::string& name : names) list.append(to_python(name));
  return list;
}

/// The fields of a `QuantizerReport` in _quantize.py.
nb::tuple finish_quantizer(Quantizer& quantizer) {
  const QuantizerReport report = unlocked([&] { return quantizer.finish(); });
  return nb::make_tuple(report.calibrated, report.checked, list_of_names(report.integer_layers),
                        list_of_names(report.sensitive_layers), list_of_names(report.cheap_layers),
                        to_python(to_string(report.answers)), report.agreement, report.loss, report.max_loss,
                        report.bytes_before, report.bytes_after, report.seconds_before, report.seconds_after,
                        report.threads, to_python(to_string(report)));
}

}  // namespace

void bind_quantizer(nb::module_& module) {
  const nb::arg arg;
  const auto optional = nb::arg().none();
  nb::class_<Quantizer>(module, "Quantizer")
      .def("__init__", construct_quantizer, arg, arg, optional, optional, arg)
      .def("inputs", [](const Quantizer& self) { return self.inputs(); })
      .def("shrink_for", [](Quantizer& self) { return unlocked([&] { return self.shrink_for(); }); })
      .def(
          "add_pictures",
          [](Quantizer& self, nb::handle pictures) {
            for (const FrameRegion& picture : to_batch(pictures)) unlocked([&] { self.add(picture); });
          },
          optional)
      .def("add_inputs",
           [](Quantizer& self, const nb::mapping& inputs) {
             const Inputs given = to_inputs(inputs, {});
             unlocked([&] { self.add(given.tensors); });
           })
      .def("finish", finish_quantizer);
}

}  // namespace tercel::python
