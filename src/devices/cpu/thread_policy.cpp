#include "devices/cpu/thread_policy.h"

#include <algorithm>
#include <cmath>

namespace tercel::cpu {
namespace {

constexpr double kShortestPause = 5e-3;
constexpr double kShareOfPause = 0.25;
// Less than a frame of any camera.
constexpr double kLongestLeisure = 15e-3;

}  // namespace

int Pace::threads_for(double now, double work, int most) {
  if (const double end = last_end_.exchange(now); end >= 0 && now - end >= kShortestPause) {
    spell_start_ = now;
    leisure_ = std::min((now - end) * kShareOfPause, kLongestLeisure);
  }
  const double spent = now - spell_start_;
  const double leisure = leisure_;
  if (leisure == 0 || spent >= leisure) return most;
  return static_cast<int>(std::clamp<double>(std::ceil((spent + work) / leisure), 1, most));
}

}  // namespace tercel::cpu
