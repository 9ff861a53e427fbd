#pragma once

#include <nanobind/nanobind.h>

#include "tercel/tensor.h"

/// Crossing between NumPy arrays and tensors. Every function needs the GIL.
namespace tercel::python {

namespace nb = nanobind;

/// Loads NumPy's C API. Call it once, before the rest.
void import_numpy();

bool is_numpy(nb::handle value);

/// The `numpy.dtype` for an element type. Only bf16 imports `ml_dtypes`.
nb::object to_numpy(DType dtype);

/// A NumPy array that takes over the tensor's memory.
nb::object to_numpy(Tensor tensor);

/// A NumPy view of an array that only DLPack can reach. Anything else comes back as it is.
nb::object unwrap_dlpack(nb::handle value);

/// A tensor that is valid as long as the array beside it. The tensor does not own the array, since it may be released
/// on a thread that lacks the GIL.
struct ArrayView {
  nb::object array;
  Tensor tensor;
};

/// Views what `numpy.asarray` accepts, copying only if it is not row-major, aligned and in native byte order.
ArrayView view_array(nb::handle value);

}  // namespace tercel::python
