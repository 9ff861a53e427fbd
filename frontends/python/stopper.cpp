#include <atomic>

#include "bindings.h"
#include "interpreter.h"
#include "tercel/error.h"

namespace tercel::python {
namespace {

/// Lets one thread end the runs that another makes inside `call`.
struct Stopper {
  nb::object call(const nb::callable& function, nb::handle argument) const {
    const Watch watch({}, [this] {
      if (stopped) throw Error(ErrorCode::cancelled, "the run was cancelled");
    });
    return function(argument);
  }

  std::atomic<bool> stopped = false;
};

}  // namespace

void bind_stopper(nb::module_& module) {
  nb::class_<Stopper>(module, "Stopper")
      .def(nb::init())
      .def("call", &Stopper::call, nb::arg(), nb::arg().none())
      .def_static("check", Watch::poll)
      .def_prop_rw(
          "stopped", [](const Stopper& self) { return self.stopped.load(); },
          [](Stopper& self, bool stopped) { self.stopped = stopped; });
}

}  // namespace tercel::python
