// The tasks, as _tasks.py calls them.

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "frames.h"
#include "interpreter.h"
#include "models.h"
#include "results.h"
#include "tercel/draw.h"
#include "tercel/filter.h"
#include "tercel/memory_limit.h"
#include "tercel/tracker.h"

namespace tercel::python {
namespace {

/// `request` is a `_Loading`.
template <class Kind, class... Extra>
void construct(Kind* self, nb::handle request, Extra... extra) {
  const TaskOptions options = to_task_options(request);
  const MemoryLimit limit(options.model.memory_limit);
  const auto path = nb::cast<std::filesystem::path>(request.attr("path"));
  Network network = read_network(request.attr("source"), request.attr("operators"));

  const Unlocked unlocked;
  new (self) Kind(std::move(network), path, options, std::move(extra)...);
}

void construct_detector(Detector* self, nb::handle request, nb::handle function) {
  if (function.is_none()) return construct(self, request);
  const Decoder decoder = [call = share(function)](const DecoderInput& input) {
    std::vector<Detection> candidates;
    with_gil([&] { candidates = to_detections(nb::handle(call.get())(to_python(input))); });
    return candidates;
  };
  construct(self, request, decoder);
}

template <class Kind>
nb::list run_batch(const Kind& task, nb::handle sources) {
  const std::vector<FrameRegion> batch = to_batch(sources);
  nb::list results;
  for (const auto& result : unlocked([&] { return task(batch); })) results.append(to_python(result));
  return results;
}

Frame run_filter(const Filter& filter, nb::handle source, nb::handle target) {
  const Frame from = to_frame(source);
  if (target.is_none()) return unlocked([&] { return filter(from); });
  Frame to = to_target(target);
  unlocked([&] { filter(from, to); });
  return to;
}

/// The fields of a `Recipe` in _tasks.py.
nb::tuple fields_of(const Recipe& recipe) {
  nb::list labels;
  for (const std::string& label : recipe.labels()) labels.append(to_python(label));
  nb::dict settings;
  for (const RecipeEntry& entry : recipe.entries())
    settings[to_python(entry.name)] = nb::make_tuple(to_python(entry.value), to_python(entry.source));
  return nb::make_tuple(to_python(recipe.input()), Preprocess(recipe.preprocess()), labels, settings);
}

template <class Kind>
nb::class_<Kind> bind_task(nb::module_& module, const char* name) {
  return nb::class_<Kind>(module, name)
      .def("model", [](const Kind& task) { return task.model(); })
      .def("recipe", [](const Kind& task) { return fields_of(task.recipe()); });
}

template <auto kConvert>
void draw_results(nb::handle target, nb::handle results, float scale, bool labels) {
  const Frame frame = to_target(target);
  const auto converted = kConvert(results);
  unlocked([&] { draw(frame, converted, {scale, labels}); });
}

}  // namespace

TaskOptions to_task_options(nb::handle request) {
  TaskOptions options;
  for (const auto [name, value] : nb::borrow<nb::dict>(request.attr("settings")))
    options.settings[to_bytes(name, "settings")] = to_bytes(value, "settings");
  for (const nb::handle label : request.attr("labels")) options.labels.push_back(to_bytes(label, "labels"));
  for (const auto& [name, tensor] : to_inputs(nb::borrow<nb::mapping>(request.attr("inputs")), {}).tensors)
    options.inputs[name] = tensor.to({}).clone();
  options.model.threads = nb::cast<int>(request.attr("threads"));
  options.model.device = to_bytes(request.attr("device"), "devices");
  options.model.precision = to_precision(to_bytes(request.attr("precision"), "precisions"));
  options.model.memory_limit = nb::cast<std::size_t>(request.attr("memory_limit"));
  return options;
}

void bind_tasks(nb::module_& module) {
  // None is let through, for `to_frame` to say what a picture is.
  const nb::arg arg;
  const auto picture = nb::arg().none();
  bind_task<Classifier>(module, "Classifier")
      .def("__init__", construct<Classifier>)
      .def("run", run_batch<Classifier>, picture);
  bind_task<Detector>(module, "Detector")
      .def("__init__", construct_detector, nb::arg("loading"), nb::arg("decoder").none())
      .def("run", run_batch<Detector>, picture)
      .def("score", &Detector::score)
      .def("with_score", &Detector::with_score);
  nb::class_<Tracker>(module, "Tracker")
      .def("__init__", [](Tracker* self, float score, double memory) { new (self) Tracker({score, memory}); })
      .def("update",
           [](Tracker& self, nb::handle found, double time) { return self.update(to_detections(found), time); })
      .def("reset", &Tracker::reset);
  bind_task<Filter>(module, "Filter")
      .def("__init__", construct<Filter>)
      .def("run", run_filter, picture, picture)
      .def("scale", &Filter::scale);
  module.def("draw_detections", draw_results<to_detections>, picture, arg, arg, arg);
  module.def("draw_predictions", draw_results<to_predictions>, picture, arg, arg, arg);
}

}  // namespace tercel::python
