#include "shortage.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <new>
#include <pugixml.hpp>
#include <thread>

#include "tercel/error.h"

namespace {

constexpr std::int64_t kNever = INT64_MAX;
constexpr std::align_val_t kPlain{alignof(std::max_align_t)};

std::atomic<std::int64_t> tried;
std::atomic<std::int64_t> first_to_fail = kNever;
std::atomic<std::int64_t> last_to_fail;
std::atomic<std::int64_t> blocks;

void* take(std::size_t size, std::align_val_t alignment) noexcept {
  const std::int64_t number = tried++;
  if (number >= first_to_fail && number <= last_to_fail) return nullptr;
  void* memory = nullptr;
  if (posix_memalign(&memory, static_cast<std::size_t>(std::max(alignment, kPlain)), size) != 0) return nullptr;
  ++blocks;
  return memory;
}

void* take_or_throw(std::size_t size, std::align_val_t alignment) {
  void* memory = take(size, alignment);
  return memory != nullptr ? memory : throw std::bad_alloc();
}

void give_back(void* memory) noexcept {
  if (memory != nullptr) --blocks;
  std::free(memory);
}

}  // namespace

// A sanitizer has its own version of each form, so none can be left to lead to another.
// NOLINTBEGIN(readability-named-parameter)
void* operator new(std::size_t size) { return take_or_throw(size, kPlain); }
void* operator new[](std::size_t size) { return take_or_throw(size, kPlain); }
void* operator new(std::size_t size, std::align_val_t to) { return take_or_throw(size, to); }
void* operator new[](std::size_t size, std::align_val_t to) { return take_or_throw(size, to); }
void* operator new(std::size_t size, const std::nothrow_t&) noexcept { return take(size, kPlain); }
void* operator new[](std::size_t size, const std::nothrow_t&) noexcept { return take(size, kPlain); }
void* operator new(std::size_t size, std::align_val_t to, const std::nothrow_t&) noexcept { return take(size, to); }
void* operator new[](std::size_t size, std::align_val_t to, const std::nothrow_t&) noexcept { return take(size, to); }
void operator delete(void* memory) noexcept { give_back(memory); }
void operator delete[](void* memory) noexcept { give_back(memory); }
void operator delete(void* memory, std::size_t) noexcept { give_back(memory); }
void operator delete[](void* memory, std::size_t) noexcept { give_back(memory); }
void operator delete(void* memory, std::align_val_t) noexcept { give_back(memory); }
void operator delete[](void* memory, std::align_val_t) noexcept { give_back(memory); }
void operator delete(void* memory, std::size_t, std::align_val_t) noexcept { give_back(memory); }
void operator delete[](void* memory, std::size_t, std::align_val_t) noexcept { give_back(memory); }
// NOLINTEND(readability-named-parameter)

namespace tercel {
namespace {

#if defined(__SANITIZE_ADDRESS__)
constexpr std::int64_t kMostPlaces = 60;
#else
constexpr std::int64_t kMostPlaces = 300;
#endif

/// A thread of its own starts with no recycled memory, and frees that when it ends.
void run_apart(const std::function<void(Shortage&)>& trial, Shortage& shortage) {
  std::thread([&] { EXPECT_NO_THROW(trial(shortage)); }).join();
}

/// The library's own threads keep a bounded amount for reuse, so only what grows every time is a leak.
bool leaks(const std::function<void(Shortage&)>& trial, Shortage shortage) {
  constexpr int kRepeats = 100;
  for (int repeat = 0; repeat < kRepeats; ++repeat) {
    const std::int64_t before = blocks;
    run_apart(trial, shortage);
    if (blocks <= before || testing::Test::HasFailure()) return false;
  }
  return true;
}

}  // namespace

bool Shortage::during(const std::function<void()>& body) {
  std::exception_ptr failure;
  tried = 0;
  last_to_fail = lasts_ ? kNever : first_;
  first_to_fail = first_;
  try {
    body();
  } catch (...) {
    failure = std::current_exception();
  }
  first_to_fail = kNever;
  allocations_ = tried;
  if (failure) expect_out_of_memory(failure);
  return !failure;
}

std::int64_t blocks_in_use() { return blocks; }

void expect_out_of_memory(const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), ErrorCode::out_of_memory) << error.what();
  } catch (const std::exception& error) {
    EXPECT_NE(dynamic_cast<const std::bad_alloc*>(&error), nullptr) << error.what();
  }
}

void for_each_shortage(const std::function<void(Shortage&)>& trial) {
  pugi::set_memory_management_functions([](size_t size) { return take(size, kPlain); }, give_back);
  // The first time also sets up what the process keeps.
  Shortage plenty(kNever, false);
  for (int time = 0; time < 2; ++time) run_apart(trial, plenty);
  const std::int64_t count = plenty.allocations();
  ASSERT_GT(count, 0);
  testing::Test::RecordProperty("allocations", static_cast<int>(count));

  const std::int64_t places = std::getenv("TERCEL_EVERY_ALLOCATION") != nullptr ? count : std::min(count, kMostPlaces);
  for (std::int64_t place = 0; place < places; ++place) {
    const std::int64_t first = place * count / places;
    for (const bool lasts : {false, true}) {
      EXPECT_FALSE(leaks(trial, {first, lasts}));
      ASSERT_FALSE(testing::Test::HasFailure()) << "at allocation " << first << (lasts ? " and on" : "");
    }
  }
}

}  // namespace tercel
