#include "tercel/watch.h"

#include <ctime>
#include <utility>

namespace tercel {
namespace {

thread_local Watch* innermost_watch = nullptr;

/// The coarse clock is a load from memory, which even the shortest step can afford.
std::chrono::milliseconds now() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::milliseconds(time.tv_nsec / 1'000'000);
}

}  // namespace

Watch::Watch(std::chrono::milliseconds period, std::function<void()> check)
    : period_(period), due_(now() + period), check_(std::move(check)), outer_(std::exchange(innermost_watch, this)) {}

Watch::~Watch() { innermost_watch = outer_; }

void Watch::poll() {
  for (Watch* watch = innermost_watch; watch != nullptr; watch = watch->outer_) {
    if (now() < watch->due_) continue;
    watch->due_ = now() + watch->period_;
    watch->check_();
  }
}

}  // namespace tercel
