#include "output/progress.h"

#include <fmt/core.h>

#include <algorithm>
#include <string>

namespace tercel::cli {
namespace {

constexpr int kBarWidth = 24;

std::string clock_time(double seconds) {
  const auto whole = static_cast<std::int64_t>(std::min(seconds, 1e9));
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

}  // namespace

std::string progress_bar(double done) {
  const std::string filled(static_cast<std::size_t>(done * kBarWidth), '#');
  return fmt::format("{:3.0f}% [{:.<{}}]", done * 100, filled, kBarWidth);
}

void Progress::advance(std::optional<double> done) {
  ++frames_;
  if (!console_.wants_footer()) return;

  const double seconds = std::chrono::duration<double>(Clock::now() - started_).count();
  std::string line = fmt::format("frame {}, {:.1f} a second", frames_, static_cast<double>(frames_) / seconds);
  if (done) {
    line = progress_bar(*done) + ' ' + line;
    if (*done > 0) line += fmt::format(", {} left", clock_time(seconds * (1 - *done) / *done));
  }
  console_.show_footer({line});
}

}  // namespace tercel::cli
