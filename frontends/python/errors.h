#pragma once

#include <nanobind/nanobind.h>

#include <exception>

/// How C++ exceptions reach Python. An `Error` becomes `tercel.Error`.
namespace tercel::python {

namespace nb = nanobind;

/// What Python would catch if a function threw this; None for null. Needs the GIL.
nb::object to_python(const std::exception_ptr& failure);

}  // namespace tercel::python
