#pragma once

#include <cstdint>
#include <exception>
#include <functional>

namespace tercel {

/// Makes `operator new` and the XML parser's allocator fail, on whichever thread calls them.
class Shortage {
 public:
  /// Fails the allocation with this number, and if it `lasts`, all later ones too.
  Shortage(std::int64_t first, bool lasts) : first_(first), lasts_(lasts) {}

  /// Runs `body` short of memory, and returns whether it got through. If not, it must have thrown for that reason.
  bool during(const std::function<void()>& body);

  /// How many allocations that body tried.
  std::int64_t allocations() const { return allocations_; }

 private:
  std::int64_t first_;
  bool lasts_;
  std::int64_t allocations_ = 0;
};

/// How many blocks `operator new` has handed out that are not yet freed.
std::int64_t blocks_in_use();

/// Expects `std::bad_alloc`, or an `Error` with the code for it.
void expect_out_of_memory(const std::exception_ptr& failure);

/// Calls `trial` with a brief and a lasting shortage at each of its allocations, and expects no leak. Of a long trial
/// it takes evenly spread ones, unless the environment has TERCEL_EVERY_ALLOCATION.
void for_each_shortage(const std::function<void(Shortage&)>& trial);

}  // namespace tercel
