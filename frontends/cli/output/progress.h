#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "output/console.h"

namespace tercel::cli {

/// Such as " 25% [######..................]".
std::string progress_bar(double done);

/// A bar in the console's footer, for files.
class Progress {
 public:
  explicit Progress(Console& console) : console_(console) {}

  /// Counts a frame. `done` is the share of the whole job, if known.
  void advance(std::optional<double> done);

 private:
  using Clock = std::chrono::steady_clock;

  Console& console_;
  std::int64_t frames_ = 0;
  Clock::time_point started_ = Clock::now();
};

}  // namespace tercel::cli
