#pragma once

#include <nanobind/nanobind.h>

#include "tercel/tensor.h"

/// Crossing between arrays on a GPU and tensors, by DLPack. Every function needs the GIL.
namespace tercel::python {

namespace nb = nanobind;

/// Whether `value` is an array of some library that lies on a CUDA device.
bool is_on_gpu(nb::handle value);

/// Shares such an array's memory, and keeps it alive. Runs will follow the work that its stream has now.
Tensor borrow_from_gpu(nb::handle given);

/// A `DeviceArray`.
nb::object to_device_array(Tensor tensor);

}  // namespace tercel::python
