#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>

namespace tercel {

/// `condition.wait_for`, but safe for any timeout: infinity would overflow the clock. One that is not above 0 only
/// looks.
template <class Predicate>
bool await(std::condition_variable& condition, std::unique_lock<std::mutex>& lock,
           std::chrono::duration<double> timeout, Predicate holds) {
  if (!(timeout.count() > 0)) return holds();
  if (timeout < std::chrono::years(100)) return condition.wait_for(lock, timeout, holds);
  condition.wait(lock, holds);
  return true;
}

}  // namespace tercel
