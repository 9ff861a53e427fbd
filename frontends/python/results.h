#pragma once

#include <nanobind/nanobind.h>

#include <vector>

#include "tercel/classifier.h"
#include "tercel/detector.h"

/// Crossing between the tasks' results and the data classes in _results.py. Every function needs the GIL.
namespace tercel::python {

namespace nb = nanobind;

nb::object to_python(const std::vector<Prediction>& predictions);
nb::object to_python(const std::vector<Detection>& detections);
nb::object to_python(const DecoderInput& input);

std::vector<Prediction> to_predictions(nb::handle predictions);
std::vector<Detection> to_detections(nb::handle detections);

}  // namespace tercel::python
