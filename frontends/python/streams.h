#pragma once

#include <nanobind/nanobind.h>

namespace tercel::python {

void bind_streams(nanobind::module_& module);

}  // namespace tercel::python
