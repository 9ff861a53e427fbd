#pragma once

#include <chrono>
#include <condition_variable>
#include <exception>
#include <functional>
#include <list>
#include <memory>
#include <mutex>

#include "base/function_ref.h"
#include "devices/common/run_control.h"
#include "tercel/request.h"

namespace tercel {

/// The order of one request's runs and callbacks: a run at a time, and a callback at a time. `Request` has the
/// contract.
///
/// A callback may destroy its request, so the thread that calls it shares the queue, which outlives the request.
///
/// `start` allocates all that the run's bookkeeping needs, since no later step has anyone to report a failure to.
class RequestQueue : public std::enable_shared_from_this<RequestQueue> {
 public:
  /// `work` is what `start` runs. Neither it nor `control` is used after `close`.
  RequestQueue(std::function<void()> work, RunControl& control) : work_(std::move(work)), control_(control) {}

  bool running() const { return running_; }
  void require_idle() const;

  /// Runs `body` on this thread, as a run that can be waited for and cancelled.
  void run(FunctionRef<void()> body);
  void start(Request::Callback callback);
  bool wait(std::chrono::duration<double> timeout);
  void cancel();

  /// Cancels, and waits for the run and the callbacks. Returns false if `fork` cut them off half way.
  bool close();

 private:
  class Scheduler;
  using Lock = std::unique_lock<std::mutex>;

  struct Completion {
    Request::Callback callback;
    std::exception_ptr failure;
  };

  bool in_own_callback() const;
  bool settled() const;
  bool cut_off_by_fork() const;
  void begin();
  void compute(FunctionRef<void()> body, Lock& lock);
  void call_back(Lock& lock);
  void interrupt();

  std::function<void()> work_;
  RunControl& control_;

  // The scheduler's one mutex guards the rest, so that `fork` finds every queue in one piece.
  std::condition_variable changed_;
  std::atomic<bool> running_ = false;
  bool calling_back_ = false;
  bool cancel_restart_ = false;  ///< A cancellation came between the runs that a callback chains together.
  bool closed_ = false;
  int generation_ = 0;             ///< The scheduler's, when the last run began.
  std::list<Completion> pending_;  ///< That of the run under way, if it has a callback.
  std::list<Completion> completions_;
  std::exception_ptr failure_;
  std::exception_ptr callback_failure_;
};

}  // namespace tercel
