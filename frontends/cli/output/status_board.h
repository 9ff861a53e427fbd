#pragma once

#include <chrono>
#include <optional>
#include <span>
#include <vector>

#include "input/sources.h"
#include "output/console.h"

namespace tercel::cli {

/// Shows how the cameras are doing, on standard error: their news as it comes, a table in the console's footer, and
/// JSON every `interval` seconds if that is given.
class StatusBoard {
 public:
  StatusBoard(std::span<const Source> sources, std::optional<double> interval, Console& console);

  bool empty() const { return cameras_.empty(); }

  /// Shows what is due. Call it several times a second.
  void update();

  /// Shows the last figures.
  void finish();

 private:
  using Clock = std::chrono::steady_clock;

  void tell_news();
  void write_json();
  void show_table();

  std::span<const Source> sources_;
  std::vector<std::size_t> cameras_;
  std::optional<double> interval_;
  Console& console_;
  Clock::time_point written_ = Clock::now();
  Clock::time_point told_;
};

}  // namespace tercel::cli
