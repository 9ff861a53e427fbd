#pragma once

#include <nanobind/nanobind.h>

namespace tercel::python {

void bind_stopper(nanobind::module_& module);

}  // namespace tercel::python
