#pragma once

#include <cstdint>
#include <functional>
#include <mutex>

#include "status.h"
#include "tercel/request.h"

namespace tercel::openvino {

/// A request as both APIs have it: any thread may use it, and one that is computing refuses instead of racing.
class Inference {
 public:
  using Step = std::function<void(Request&)>;

  /// `bind` comes before each run, and `collect` after one that succeeds. Both are called with the lock held.
  Inference(const Model& model, Step bind, Step collect);

  /// Waits for the run and its callback, so this has to be destroyed before what the steps use.
  ~Inference();

  /// Guards what the steps use. Gives `Status::request_busy` while the request is computing.
  std::unique_lock<std::mutex> lock_idle();

  void run();

  /// A failure does not throw: the callback is still called, and `wait` reports it.
  void start();
  void set_callback(std::function<void()> callback);

  /// Waits for the run and its callback; without limit for -1. Throws what the last run threw.
  Status wait(std::int64_t milliseconds);

 private:
  void begin();
  void end(std::exception_ptr failure);
  void complete(const std::exception_ptr& failure);
  bool settle(std::int64_t milliseconds) noexcept;

  Step bind_;
  Step collect_;

  std::mutex mutex_;
  std::function<void()> callback_;
  std::exception_ptr failure_;
  bool has_started_ = false;
  bool is_busy_ = false;

  Request request_;
};

}  // namespace tercel::openvino
