#pragma once

#include <nanobind/nanobind.h>

#include <chrono>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "tercel/watch.h"

/// Living with the GIL: giving it up, getting it on Tercel's threads, and keeping those out of an interpreter that
/// exits.
namespace tercel::python {

namespace nb = nanobind;

/// Gives up the GIL for its scope. Meanwhile, the main thread's loads and runs call Python's signal handlers now and
/// then, and end with what those raise.
///
/// A daemon thread that outlives the interpreter sleeps for ever, where `nb::gil_scoped_release` would abort the
/// process.
class Unlocked {
 public:
  Unlocked();
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked();

 private:
  Watch signals_;
  PyThreadState* thread_;
};

/// What `body` returns, computed without the GIL.
auto unlocked(const auto& body) {
  const Unlocked scope;
  return body();
}

/// Calls `attempt` without the GIL until it returns true or `seconds` have passed, and heeds Ctrl-C in between.
bool await(std::optional<double> seconds, const std::function<bool(std::chrono::duration<double>)>& attempt);

/// Drops a reference on any thread. Without the GIL that is put off, since waiting for it could deadlock.
void release(PyObject* object);

/// Drops the references that were put off. Needs the GIL.
void release_orphans();

/// A reference that any thread may copy and drop.
using Shared = std::shared_ptr<PyObject>;
inline Shared share(nb::handle object) { return {object.inc_ref().ptr(), release}; }

/// A Python exception on its way through Tercel's threads.
struct Raised : std::exception {
  explicit Raised(Shared exception) : value(std::move(exception)) {}
  Shared value;
};

/// Runs `body` with the GIL, on any thread. What Python raises leaves as `Raised`. Throws if Python is exiting.
void with_gil(const std::function<void()>& body);

/// Makes `with_gil` throw from now on, and gives the calls under way a while to return. For `atexit`.
void shut_out_threads();
bool is_exiting();

/// Text from a model or a path need not be UTF-8. Python's own convention for that lets a name round-trip.
nb::object to_python(std::string_view text);

/// A string's bytes, as `to_python` would have made it of them. `what` is for the TypeError of anything else.
std::string to_bytes(nb::handle text, const char* what);

}  // namespace tercel::python
