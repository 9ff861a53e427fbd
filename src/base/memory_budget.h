#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "tercel/memory_limit.h"

namespace tercel {

/// Counts the bytes of some buffers, and refuses those that would pass a limit. Linux grants more memory than it has,
/// and kills the process that uses it, so a failed allocation cannot be relied on. Safe for threads.
class MemoryBudget : public std::enable_shared_from_this<MemoryBudget> {
 public:
  /// 0 means what the machine or its control group has.
  explicit MemoryBudget(std::size_t limit);

  /// The one that all share who set no limit.
  static const std::shared_ptr<MemoryBudget>& of_process();

  /// The one that `Buffer::allocate` draws on: that of this thread's innermost `MemoryLimit`, or else the process's.
  static const std::shared_ptr<MemoryBudget>& current();

  /// Makes this one current for as long as the result lives.
  [[nodiscard]] MemoryLimit enter() { return MemoryLimit(shared_from_this()); }

  /// Throws, having taken nothing, if there is no room.
  void take(std::size_t bytes);
  void give_back(std::size_t bytes) { held_.fetch_sub(bytes, std::memory_order_relaxed); }

  std::size_t room() const;

 private:
  std::size_t limit_;
  bool is_machines_;
  std::atomic<std::size_t> held_ = 0;
};

/// Throws unless the current budget has room for `count` things of that size. For a container whose size a model
/// chooses freely; it is not counted afterwards.
void require_room(std::int64_t count, std::size_t bytes_each);

}  // namespace tercel
