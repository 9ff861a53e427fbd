#include "base/memory_budget.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/processor.h"

namespace tercel {
namespace {

thread_local const MemoryLimit* innermost_limit = nullptr;

}  // namespace

MemoryLimit::MemoryLimit(std::size_t bytes)
    : MemoryLimit(bytes != 0 ? std::make_shared<MemoryBudget>(bytes) : MemoryBudget::current()) {}

MemoryLimit::MemoryLimit(std::shared_ptr<MemoryBudget> budget)
    : budget_(std::move(budget)), outer_(std::exchange(innermost_limit, this)) {}

MemoryLimit::~MemoryLimit() { innermost_limit = outer_; }

MemoryBudget::MemoryBudget(std::size_t limit)
    : limit_(std::min<std::size_t>(limit != 0 ? limit : usable_memory(), PTRDIFF_MAX)), is_machines_(limit == 0) {}

const std::shared_ptr<MemoryBudget>& MemoryBudget::of_process() {
  // Never destroyed, since other threads may allocate while the process exits.
  static const auto* const budget = new std::shared_ptr(std::make_shared<MemoryBudget>(0));
  return *budget;
}

const std::shared_ptr<MemoryBudget>& MemoryBudget::current() {
  return innermost_limit != nullptr ? innermost_limit->budget_ : of_process();
}

void MemoryBudget::take(std::size_t bytes) {
  std::size_t held = held_.load(std::memory_order_relaxed);
  while (bytes <= limit_ - held) {
    if (held_.compare_exchange_weak(held, held + bytes, std::memory_order_relaxed)) return;
  }
  fail(ErrorCode::out_of_memory, "cannot allocate {} bytes: {} are in use, and the memory limit is {}{}", bytes, held,
       limit_, is_machines_ ? ", which is all that this machine or container has" : "");
}

std::size_t MemoryBudget::room() const { return limit_ - held_.load(std::memory_order_relaxed); }

void require_room(std::int64_t count, std::size_t bytes_each) {
  std::size_t bytes = 0;
  if (__builtin_mul_overflow(count, bytes_each, &bytes)) bytes = SIZE_MAX;
  MemoryBudget& budget = *MemoryBudget::current();
  if (bytes <= budget.room()) return;
  budget.take(bytes);  // It says what is wrong, unless another thread has just made room.
  budget.give_back(bytes);
}

}  // namespace tercel
