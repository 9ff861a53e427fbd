#include "inference.h"

namespace tercel::openvino {
namespace {

/// The request whose callback this thread is in.
thread_local const Inference* calling_back = nullptr;

template <class Body>
std::exception_ptr failure_of(const Body& body) noexcept {
  try {
    body();
    return nullptr;
  } catch (...) {
    return std::current_exception();
  }
}

}  // namespace

Inference::Inference(const Model& model, Step bind, Step collect)
    : bind_(std::move(bind)), collect_(std::move(collect)), request_(model) {}

Inference::~Inference() { settle(-1); }

std::unique_lock<std::mutex> Inference::lock_idle() {
  std::unique_lock lock(mutex_);
  require(!is_busy_, Status::request_busy, "the request is still computing");
  return lock;
}

void Inference::run() {
  std::unique_lock lock = lock_idle();
  begin();
  const bool is_bound = !failure_;
  is_busy_ = true;
  lock.unlock();
  const std::exception_ptr failure = is_bound ? failure_of([&] { request_.run(); }) : nullptr;
  lock.lock();
  end(failure);
  if (failure_) std::rethrow_exception(failure_);
}

void Inference::start() {
  const std::unique_lock lock = lock_idle();
  begin();
  request_.start([this](const std::exception_ptr& failure) { complete(failure); });
  is_busy_ = true;
}

void Inference::set_callback(std::function<void()> callback) {
  const std::scoped_lock lock(mutex_);
  callback_ = std::move(callback);
}

Status Inference::wait(std::int64_t milliseconds) {
  require(milliseconds >= -1, Status::parameter_mismatch, "cannot wait for {} ms", milliseconds);
  std::unique_lock lock(mutex_);
  if (!has_started_) return Status::infer_not_started;
  if (calling_back == this) return Status::result_not_ready;  // It would be waiting for itself.
  do {
    lock.unlock();
    if (!settle(milliseconds)) return Status::result_not_ready;
    lock.lock();
    // Another thread's `run` is busy a moment longer than the request is, and that thread may have started it again.
  } while (is_busy_ && milliseconds == -1);
  if (is_busy_) return Status::result_not_ready;
  if (failure_) std::rethrow_exception(failure_);
  return Status::ok;
}

void Inference::begin() {
  has_started_ = true;
  failure_ = failure_of([&] { bind_(request_); });
  // With no inputs, a run that has to go ahead for its callback's sake stops at once, and touches no stale memory.
  if (failure_) request_.clear();
}

void Inference::end(std::exception_ptr failure) {
  if (!failure_) failure_ = failure ? std::move(failure) : failure_of([&] { collect_(request_); });
  is_busy_ = false;
}

void Inference::complete(const std::exception_ptr& failure) {
  std::unique_lock lock(mutex_);
  end(failure);
  // Some clients never wait, and the log is then the only sign.
  if (failure_) record("asynchronous inference", failure_);
  const std::function<void()> callback = callback_;
  lock.unlock();
  calling_back = this;
  if (callback) callback();  // It may destroy this object.
  calling_back = nullptr;
}

bool Inference::settle(std::int64_t milliseconds) noexcept {
  bool is_done = true;
  // What the run threw is in `failure_`.
  failure_of([&] {
    if (milliseconds < 0) return request_.wait();
    is_done = request_.wait_for(std::chrono::duration<double, std::milli>(static_cast<double>(milliseconds)));
  });
  return is_done;
}

}  // namespace tercel::openvino
