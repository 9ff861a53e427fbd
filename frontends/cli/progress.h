#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

namespace tercel::cli {

/// A bar on the last line of standard error, if that is a terminal.
class Progress {
 public:
  Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { erase(); }

  /// Counts a frame. `done` is the share of the whole job, if known.
  void advance(std::optional<double> done);

  /// Makes way for a message, until the next frame.
  void erase();

  /// Likewise for a result, if standard output is a terminal too.
  void erase_for_output() {
    if (shares_terminal_) erase();
  }

 private:
  using Clock = std::chrono::steady_clock;

  bool enabled_;
  bool shares_terminal_;
  bool visible_ = false;
  std::int64_t frames_ = 0;
  Clock::time_point started_ = Clock::now();
  Clock::time_point drawn_;
};

}  // namespace tercel::cli
