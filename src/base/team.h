#pragma once

#include <atomic>
#include <climits>
#include <cstdint>
#include <exception>

#include "base/function_ref.h"

namespace tercel {

/// The calling thread and the workers that it has borrowed from the process's one thread pool.
///
/// Workers spin between a team's loops, so that a layer of a few microseconds is worth sharing, and sleep once the team
/// is gone. A team gets only cores that no other team is using, so requests that run side by side, or nested, never
/// crowd one another out. After `fork`, the child starts a pool of its own.
class Team {
 public:
  /// `member` is below `size()`, and no two threads have the same one.
  using Body = FunctionRef<void(std::int64_t task, int member)>;

  /// Has at most `threads` members. Allocates only when the pool has to start a thread.
  explicit Team(int threads);
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team();

  int size() const { return size_; }

  /// Runs tasks 0 to `count` - 1, which is below 2^31, and rethrows the first exception. Each member starts on an equal
  /// run of tasks, in order, so that like loops find their data in the same core's cache. Then it takes over the later
  /// half of another's, unless that is fewer than `fewest`. Only the first `most` members take part.
  void for_each(std::int64_t count, Body body, std::int64_t fewest = 1, int most = INT_MAX);

 private:
  struct Member;
  class Pool;

  /// The tasks that one member has yet to start.
  class alignas(64) Share {
   public:
    void assign(std::uint64_t first, std::uint64_t last) {
      bounds_.store(last << 32 | first, std::memory_order_relaxed);
    }
    /// For the owner. Returns -1 if none is left.
    std::int64_t take();
    /// Moves tasks to `idle`: all of them if the owner has not begun, since it may never do so.
    bool hand_over(Share& idle, std::int64_t fewest);

   private:
    static constexpr std::uint64_t kBegun = std::uint64_t{1} << 63;

    std::atomic<std::uint64_t> bounds_ = 0;
  };

  void work(Share& own, int member) noexcept;

  Share share_;  ///< The caller's.
  Pool& pool_;
  Member* workers_ = nullptr;
  Member* first_spared_ = nullptr;  ///< It and those after it have no part in the current loop.
  int size_ = 1;
  const Body* body_ = nullptr;
  std::int64_t fewest_ = 1;
  std::atomic_flag failed_;
  std::exception_ptr failure_;
};

}  // namespace tercel
