#include "interpreter.h"

#include <cxxabi.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <thread>
#include <vector>

#include "tercel/error.h"

namespace tercel::python {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::duration<double> kBetweenSignalChecks = 50ms;
/// A callback may be stuck on something that will never come.
constexpr std::chrono::duration<double> kPatienceAtExit = 2s;

std::atomic<bool> exiting = false;
std::atomic<int> visitors = 0;  ///< Threads that are in Python for Tercel.

struct Orphans {
  /// Never destroyed, since threads may outlive `main`. The child of a `fork` leaks its parent's.
  static Orphans& all() {
    static Orphans* const orphans = [] {
      pthread_atfork(nullptr, nullptr, [] { std::construct_at(&all()); });
      return new Orphans;
    }();
    return *orphans;
  }

  std::mutex mutex;
  std::vector<PyObject*> objects;
};

/// Python ends a thread that wants the GIL after finalisation by unwinding it, which C++ frames do not survive.
void or_sleep_for_ever(const auto& body) {
  try {
    body();
  } catch (const abi::__forced_unwind&) {
    while (true) pause();
  }
}

bool holds_gil() {
#ifdef Py_LIMITED_API
  // The stable ABI lacks PyGILState_Check. From 3.12 on, only a thread with the GIL has a current state.
  return PyThreadState_GetDict() != nullptr;
#else
  return PyGILState_Check() != 0;
#endif
}

struct Visit {
  Visit() { ++visitors; }
  ~Visit() { --visitors; }
};

/// Makes one of Tercel's threads known to Python for its whole life, so that a `threading.local` lasts between calls.
class AttachedThread {
 public:
  AttachedThread() : before_(PyGILState_Ensure()), thread_(PyEval_SaveThread()) {}
  AttachedThread(const AttachedThread&) = delete;
  AttachedThread& operator=(const AttachedThread&) = delete;

  ~AttachedThread() {
    const Visit visit;
    if (exiting) return;
    or_sleep_for_ever([&] {
      PyEval_RestoreThread(thread_);
      PyGILState_Release(before_);
    });
  }

 private:
  PyGILState_STATE before_;
  PyThreadState* thread_;
};

void heed_signals() {
  if (gettid() != getpid()) return;
  with_gil([] {
    if (PyErr_CheckSignals() < 0) nb::raise_python_error();
  });
}

}  // namespace

// A check may wait 5 ms for the GIL, so it comes seldom.
Unlocked::Unlocked() : signals_(200ms, heed_signals), thread_(PyEval_SaveThread()) {}

Unlocked::~Unlocked() {
  or_sleep_for_ever([&] { PyEval_RestoreThread(thread_); });
}

bool await(std::optional<double> seconds, const std::function<bool(std::chrono::duration<double>)>& attempt) {
  const auto start = std::chrono::steady_clock::now();
  while (true) {
    const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - start;
    const auto left = seconds ? std::chrono::duration<double>(*seconds) - spent : 2 * kBetweenSignalChecks;
    if (unlocked([&] { return attempt(std::min(left, kBetweenSignalChecks)); })) return true;
    if (!(left > kBetweenSignalChecks)) return false;
    if (PyErr_CheckSignals() < 0) nb::raise_python_error();
  }
}

void release(PyObject* object) {
  if (!nb::is_alive() || exiting) return;
  if (holds_gil()) return Py_DecRef(object);
  const auto later = [](void* /*unused*/) {
    release_orphans();
    return 0;
  };
  Orphans& orphans = Orphans::all();
  const std::scoped_lock lock(orphans.mutex);
  orphans.objects.push_back(object);
  if (orphans.objects.size() == 1) Py_AddPendingCall(later, nullptr);
}

void release_orphans() {
  std::vector<PyObject*> taken;
  {
    const std::scoped_lock lock(Orphans::all().mutex);
    taken.swap(Orphans::all().objects);
  }
  for (PyObject* object : taken) Py_DECREF(object);
}

void with_gil(const std::function<void()>& body) {
  thread_local std::optional<AttachedThread> attached;
  const Visit visit;
  const bool is_foreign = attached || PyGILState_GetThisThreadState() == nullptr;
  // Python's own threads may go on: another `atexit` function may be using a decoder.
  if (exiting && is_foreign) throw Error(ErrorCode::cancelled, "Python is exiting");

  std::exception_ptr failure;
  or_sleep_for_ever([&] {
    if (is_foreign && !attached) attached.emplace();
    const PyGILState_STATE before = PyGILState_Ensure();
    try {
      body();
    } catch (const nb::python_error& error) {
      failure = std::make_exception_ptr(Raised(share(error.value())));
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
    PyGILState_Release(before);
  });
  if (failure) std::rethrow_exception(failure);
}

void shut_out_threads() {
  release_orphans();
  exiting = true;
  await(kPatienceAtExit.count(), [](std::chrono::duration<double> most) {
    if (visitors > 0) std::this_thread::sleep_for(most);
    return visitors == 0;
  });
}

bool is_exiting() { return exiting; }

nb::object to_python(std::string_view text) {
  return nb::steal(PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "surrogateescape"));
}

std::string to_bytes(nb::handle text, const char* what) {
  if (!nb::isinstance<nb::str>(text)) throw nb::type_error((std::string(what) + " must be strings").c_str());
  const auto bytes = nb::steal<nb::bytes>(PyUnicode_AsEncodedString(text.ptr(), "utf-8", "surrogateescape"));
  if (!bytes.is_valid()) nb::raise_python_error();
  return {bytes.c_str(), bytes.size()};
}

}  // namespace tercel::python
