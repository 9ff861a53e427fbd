#include "runtime/request_queue.h"

#include <pthread.h>

#include <cstdlib>
#include <thread>
#include <utility>

#include "base/failure.h"
#include "base/float_mode.h"
#include "base/processor.h"
#include "base/waiting.h"

namespace tercel {
namespace {

constexpr std::chrono::seconds kIdleThreadLife{10};
/// A callback may be stuck on something that the exiting thread holds.
constexpr std::chrono::seconds kPatienceAtExit{1};
/// A client that keeps its requests busy needs the core that one has left, to prepare that request's next input.
constexpr std::chrono::milliseconds kTimeToRefill{2};

thread_local const RequestQueue* queue_calling_back = nullptr;

}  // namespace

/// Gives started runs a thread each, in order and no more at once than there are cores, which they share evenly. A
/// thread hands its turn on before it calls back, so a slow callback holds up no other request.
///
/// Never destroyed: its threads may outlive `main`.
class RequestQueue::Scheduler {
 public:
  using Queues = std::list<std::shared_ptr<RequestQueue>>;

  static Scheduler& instance() {
    static Scheduler* scheduler = [] {
      auto* made = new Scheduler(0);
      pthread_atfork([] { instance().mutex_.lock(); }, [] { instance().mutex_.unlock(); },
                     [] { std::construct_at(&instance(), instance().generation_ + 1); });
      return made;
    }();
    return *scheduler;
  }

  explicit Scheduler(int generation) : generation_(generation) {}

  /// Every other method needs it held.
  static Lock lock() { return Lock(instance().mutex_); }

  /// How many times the process has been forked off.
  int generation() const { return generation_; }
  bool exiting() const { return exiting_; }

  /// Throws unless there is a thread to serve the next queue that waits.
  void ensure_thread() {
    if (threads_ > 0) return;
    [[maybe_unused]] static const int registered = std::atexit([] { instance().wind_down(); });
    cores_ = usable_cores();
    if (!hire()) fail(ErrorCode::out_of_memory, "the system allows no more threads");
  }

  void enqueue(Queues& queues) {
    waiting_.splice(waiting_.end(), queues);
    rouse();
  }

  /// A cancelled run needs no core, so it need not wait for one.
  void expedite(const RequestQueue& queue) {
    const auto queued = std::ranges::find(waiting_, &queue, &std::shared_ptr<RequestQueue>::get);
    if (queued == waiting_.end()) return;
    waiting_.splice(waiting_.begin(), waiting_, queued);
    rouse();
  }

 private:
  bool has_work() const {
    return !waiting_.empty() && (std::ssize(computing_) < cores_ || waiting_.front()->control_.cancelled);
  }

  void rouse() {
    if (!has_work()) return;
    if (idle_ == 0) hire();  // Failing that, a thread will come back from its queue.
    work_arrived_.notify_one();
  }

  bool hire() {
    if (failure_of([&] { std::thread(&Scheduler::serve, this).detach(); })) return false;
    ++threads_;
    ++idle_;
    return true;
  }

  void serve() {
    pthread_setname_np(pthread_self(), "tercel-request");
    const StandardFloatMode mode;  // It serves others than the thread whose mode it inherited.
    Lock lock(mutex_);
    while (work_arrived_.wait_for(lock, kIdleThreadLife, [&] { return has_work(); })) {
      --idle_;
      const auto place = waiting_.begin();
      std::shared_ptr<RequestQueue> queue = *place;
      computing_.splice(computing_.end(), waiting_, place);
      share_cores();
      queue->compute(queue->work_, lock);
      computing_.erase(place);
      rouse();
      queue->call_back(lock);

      // The last owner frees what a callback threw, which may run the user's code.
      lock.unlock();
      queue = nullptr;
      lock.lock();
      ++idle_;
      thread_returned_.notify_all();
      if (!work_arrived_.wait_for(lock, kTimeToRefill, [&] { return has_work(); })) share_cores();
    }
    --idle_;
    --threads_;
  }

  void share_cores() {
    for (const auto& queue : computing_) queue->control_.fair_share = std::max<int>(1, cores_ / std::ssize(computing_));
    rouse();
  }

  /// Runs and callbacks should not be under way while the statics that they use are destroyed.
  void wind_down() {
    Lock lock(mutex_);
    exiting_ = true;
    for (const auto& queue : computing_) queue->control_.cancelled = true;
    for (const auto& queue : waiting_) queue->control_.cancelled = true;
    rouse();
    const int own = queue_calling_back != nullptr ? 1 : 0;
    thread_returned_.wait_for(lock, kPatienceAtExit, [&] { return waiting_.empty() && threads_ - idle_ <= own; });
  }

  std::mutex mutex_;
  std::condition_variable work_arrived_;
  std::condition_variable thread_returned_;
  Queues waiting_;
  Queues computing_;
  int generation_;
  int cores_ = 1;
  int threads_ = 0;
  int idle_ = 0;
  bool exiting_ = false;
};

void RequestQueue::require_idle() const { require_argument(!running_, "the request is still running"); }

void RequestQueue::run(FunctionRef<void()> body) {
  Lock lock = Scheduler::lock();
  begin();
  control_.fair_share = RunControl::kUnlimited;
  compute(body, lock);
  if (failure_) std::rethrow_exception(failure_);
}

void RequestQueue::start(Request::Callback callback) {
  Scheduler::Queues self{shared_from_this()};
  std::list<Completion> completion;
  if (callback) completion.push_back({std::move(callback), nullptr});
  const Lock lock = Scheduler::lock();
  Scheduler& scheduler = Scheduler::instance();
  if (scheduler.exiting() && queue_calling_back != nullptr) fail(ErrorCode::cancelled, "the process is exiting");
  scheduler.ensure_thread();
  begin();
  pending_.swap(completion);
  scheduler.enqueue(self);
}

bool RequestQueue::wait(std::chrono::duration<double> timeout) {
  Lock lock = Scheduler::lock();
  if (cut_off_by_fork()) fail(ErrorCode::cancelled, "the request was under way when the process forked");
  if (!await(changed_, lock, timeout, [&] { return settled(); })) return false;
  if (callback_failure_) std::rethrow_exception(std::exchange(callback_failure_, nullptr));
  if (failure_) std::rethrow_exception(failure_);
  return true;
}

void RequestQueue::cancel() {
  const Lock lock = Scheduler::lock();
  cancel_restart_ = !running_ && calling_back_ && !in_own_callback();
  interrupt();
}

bool RequestQueue::close() {
  std::list<Completion> dropped;  // Only a callback that destroys its own request leaves any. They die unlocked.
  Lock lock = Scheduler::lock();
  if (cut_off_by_fork()) return false;
  closed_ = true;
  interrupt();
  changed_.wait(lock, [&] { return settled(); });
  dropped.swap(completions_);
  return true;
}

bool RequestQueue::in_own_callback() const { return queue_calling_back == this; }

bool RequestQueue::settled() const { return !running_ && (!calling_back_ || in_own_callback()); }

bool RequestQueue::cut_off_by_fork() const { return !settled() && generation_ != Scheduler::instance().generation(); }

void RequestQueue::begin() {
  if (cut_off_by_fork()) fail(ErrorCode::cancelled, "the request was under way when the process forked");
  if (closed_) fail(ErrorCode::cancelled, "the request is being destroyed");
  require_idle();
  running_ = true;
  generation_ = Scheduler::instance().generation();
  control_.cancelled = std::exchange(cancel_restart_, false) && in_own_callback();
}

void RequestQueue::compute(FunctionRef<void()> body, Lock& lock) {
  lock.unlock();
  const std::exception_ptr failure = failure_of(body);
  lock.lock();
  // A cancellation that came after the last step counts too, or a callback that restarts would never hear of it.
  failure_ = failure ? failure : failure_of([&] { control_.stop_if_cancelled(); });
  if (!pending_.empty()) pending_.front().failure = failure_;
  completions_.splice(completions_.end(), pending_);
  running_ = false;
  changed_.notify_all();
}

void RequestQueue::call_back(Lock& lock) {
  if (calling_back_) return;  // The thread that is in the last run's callback will take this one too.
  calling_back_ = true;
  queue_calling_back = this;
  while (!completions_.empty()) {
    Completion completion = std::move(completions_.front());
    completions_.pop_front();
    lock.unlock();
    if (std::exception_ptr thrown = failure_of([&] { completion.callback(completion.failure); })) {
      const Lock briefly = Scheduler::lock();
      std::swap(callback_failure_, thrown);
    }
    completion = {};
    lock.lock();
  }
  queue_calling_back = nullptr;
  calling_back_ = cancel_restart_ = false;
  changed_.notify_all();
}

void RequestQueue::interrupt() {
  if (!running_) return;
  control_.cancelled = true;
  Scheduler::instance().expedite(*this);
}

}  // namespace tercel
