#include "devices/cpu/thread_policy.h"

#include <algorithm>
#include <cmath>

namespace tercel::cpu {
namespace {

constexpr double kShortestPause = 5e-3;
constexpr double kShareOfPause = 0.25;
// Less than a frame of any camera.
constexpr double kLongestDeadline = 15e-3;

}  // namespace

int ThreadPolicy::threads_for(double now, double work, int most) {
  if (const double end = last_end_.exchange(now); end >= 0 && now - end >= kShortestPause) {
    burst_start_ = now;
    deadline_ = std::min((now - end) * kShareOfPause, kLongestDeadline);
  }
  const double spent = now - burst_start_;
  const double deadline = deadline_;
  if (deadline == 0 || spent >= deadline) return most;
  return static_cast<int>(std::clamp<double>(std::ceil((spent + work) / deadline), 1, most));
}

}  // namespace tercel::cpu
