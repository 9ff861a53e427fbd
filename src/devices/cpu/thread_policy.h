#pragma once

#include <atomic>

namespace tercel::cpu {

/// Chooses how many threads a run takes when the user has not.
///
/// Threads that were asleep have cold caches, and sharing a small network among them costs up to twice the CPU time.
/// After a pause there is no hurry, so a run then takes only as many as finish it within a small part of that pause.
class ThreadPolicy {
 public:
  /// Times are in seconds. `work` is an estimate for one thread. Any thread may call these.
  int threads_for(double now, double work, int most);
  void note_end(double now) { last_end_ = now; }

 private:
  // Runs side by side may mix these up, which costs one of them a thread at worst.
  std::atomic<double> last_end_ = -1;
  /// A burst is a series of runs with hardly a gap, such as the stages of one model.
  std::atomic<double> burst_start_ = 0;
  std::atomic<double> deadline_ = 0;
};

}  // namespace tercel::cpu
