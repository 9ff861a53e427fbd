#include "base/team.h"

#include <pthread.h>

#include <algorithm>
#include <cfenv>
#include <csignal>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

#include "base/processor.h"
#include "support/stopwatch.h"

namespace tercel {
namespace {

// Within a run, a worker waits out any step that is too small to share. After it, it waits only for a run that follows
// at once: that costs about as much as being woken.
constexpr double kSpinInTeamSeconds = 1e-3;
constexpr double kSpinAloneSeconds = 50e-6;
constexpr int kSpinsPerCheck = 64;

}  // namespace

/// A worker thread. An offer that it has not yet accepted can be withdrawn, so nobody ever waits for it to wake.
struct alignas(64) Team::Member {
  enum class State : int { free, offered, working };

  [[noreturn]] void serve() {
    pthread_setname_np(pthread_self(), "tercel");
    while (true) {
      await_offer();
      State expected = State::offered;
      if (!state.compare_exchange_strong(expected, State::working, std::memory_order_acquire)) continue;
      fesetmode(&mode);
      team.load(std::memory_order_relaxed)->work(share, number);
      state.store(State::free, std::memory_order_release);
    }
  }

  void await_offer() const {
    const Stopwatch waiting;
    for (int spins = 1; state.load(std::memory_order_relaxed) == State::free; ++spins) {
      relax();
      if (spins % kSpinsPerCheck != 0) continue;
      const bool borrowed = team.load(std::memory_order_relaxed) != nullptr;
      if (waiting.seconds() > (borrowed ? kSpinInTeamSeconds : kSpinAloneSeconds)) return state.wait(State::free);
    }
  }

  void offer() {
    state = State::offered;
    state.notify_one();
  }

  void withdraw_or_await() {
    State expected = State::offered;
    if (state.compare_exchange_strong(expected, State::free)) return;
    for (int spins = 1; state.load(std::memory_order_acquire) != State::free; ++spins) {
      // A long wait may mean that the worker needs this very core.
      spins % (16 * kSpinsPerCheck) == 0 ? std::this_thread::yield() : relax();
    }
  }

  std::atomic<State> state = State::free;
  std::atomic<Team*> team = nullptr;
  Member* next = nullptr;  ///< In its team, or among the pool's idle workers.
  int number = 0;
  femode_t mode{};  ///< That of the thread that made the team, so that a result is the same whoever takes its task.
  Share share;
};

/// Never destroyed: its threads may outlive `main`.
class Team::Pool {
 public:
  static Pool& instance() {
    static Pool* pool = [] {
      auto* made = new Pool;
      pthread_atfork(nullptr, nullptr, [] { std::construct_at(&instance()); });
      return made;
    }();
    return *pool;
  }

  void lend(Team& team, int threads) {
    const std::scoped_lock lock(mutex_);
    if (threads > cores_ && AssumedCores::count() == 0) cores_ = std::max(cores_, usable_cores());
    const int cores = std::max(cores_, AssumedCores::count());
    ++busy_;
    for (Member** last = &team.workers_; team.size_ < threads && busy_ < cores; ++busy_) {
      Member* worker = idle_ != nullptr ? std::exchange(idle_, idle_->next) : hire();
      if (worker == nullptr) break;
      worker->team = &team;
      worker->number = team.size_++;
      worker->next = nullptr;
      fegetmode(&worker->mode);
      *std::exchange(last, &worker->next) = worker;
    }
  }

  /// Keeps the workers in order, so that the next team gives each the same share.
  void take_back(Team& team) {
    const std::scoped_lock lock(mutex_);
    busy_ -= team.size_;
    Member** last = &team.workers_;
    for (; *last != nullptr; last = &(*last)->next) (*last)->team = nullptr;
    *last = idle_;
    idle_ = team.workers_;
  }

 private:
  /// Returns null if the system allows no more threads, or has no memory for one.
  static Member* hire() {
    std::unique_ptr<Member> worker;
    // The thread inherits this mask, so that the program's signals go to its own threads. Faults cannot be blocked.
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&blocked, fault);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    try {
      worker = std::make_unique<Member>();
      std::thread(&Member::serve, worker.get()).detach();
    } catch (const std::exception&) {
      worker = nullptr;
    }
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    return worker.release();
  }

  std::mutex mutex_;
  Member* idle_ = nullptr;
  int cores_ = 1;
  int busy_ = 0;
};

std::int64_t Team::Share::take() {
  std::uint64_t bounds = bounds_.load(std::memory_order_relaxed);
  while (true) {
    const std::int64_t first = bounds & UINT32_MAX;
    if (first == (bounds & ~kBegun) >> 32) return -1;
    if (bounds_.compare_exchange_weak(bounds, (bounds + 1) | kBegun, std::memory_order_relaxed)) return first;
  }
}

bool Team::Share::hand_over(Share& idle, std::int64_t fewest) {
  std::uint64_t bounds = bounds_.load(std::memory_order_relaxed);
  while (true) {
    const std::uint64_t last = (bounds & ~kBegun) >> 32;
    const std::uint64_t left = last - (bounds & UINT32_MAX);
    const bool begun = (bounds & kBegun) != 0;
    const std::uint64_t count = begun ? (left + 1) / 2 : left;
    if (count < (begun ? fewest : 1)) return false;
    if (bounds_.compare_exchange_weak(bounds, bounds - (count << 32), std::memory_order_relaxed)) {
      idle.bounds_.store(kBegun | last << 32 | (last - count), std::memory_order_relaxed);
      return true;
    }
  }
}

Team::Team(int threads) : pool_(Pool::instance()) { pool_.lend(*this, threads); }

Team::~Team() { pool_.take_back(*this); }

void Team::for_each(std::int64_t count, Body body, std::int64_t fewest, int most) {
  const std::int64_t members = std::min<std::int64_t>(count, std::min(size_, most));
  if (members <= 1) {
    for (std::int64_t task = 0; task < count; ++task) body(task, 0);
    return;
  }
  const auto start_of = [&](std::int64_t member) { return (count * member + members - 1) / members; };
  body_ = &body;
  fewest_ = fewest;
  share_.assign(0, start_of(1));
  first_spared_ = workers_;
  for (std::int64_t member = 1; member < members; ++member, first_spared_ = first_spared_->next)
    first_spared_->share.assign(start_of(member), start_of(member + 1));
  for (Member* worker = workers_; worker != first_spared_; worker = worker->next) worker->offer();
  work(share_, 0);
  for (Member* worker = workers_; worker != first_spared_; worker = worker->next) worker->withdraw_or_await();
  if (failure_) {
    failed_.clear();
    std::rethrow_exception(std::exchange(failure_, nullptr));
  }
}

void Team::work(Share& own, int member) noexcept {
  const auto find_more = [&] {
    for (Member* worker = workers_; worker != first_spared_; worker = worker->next) {
      if (worker->share.hand_over(own, fewest_)) return true;
    }
    return share_.hand_over(own, fewest_);
  };
  try {
    do {
      for (std::int64_t task = 0; (task = own.take()) >= 0;) (*body_)(task, member);
    } while (find_more());
  } catch (...) {
    if (!failed_.test_and_set()) failure_ = std::current_exception();
  }
}

}  // namespace tercel
