#include "progress.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <string>
#include <utility>

namespace tercel::cli {
namespace {

constexpr std::chrono::milliseconds kRedrawInterval{100};
constexpr int kBarWidth = 24;

std::size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

std::string clock_time(double seconds) {
  const auto whole = static_cast<std::int64_t>(std::min(seconds, 1e9));
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

void replace_line(const std::string& text) { std::fprintf(stderr, "\r%s\x1b[K", text.c_str()); }

}  // namespace

Progress::Progress() : enabled_(isatty(STDERR_FILENO)), shares_terminal_(isatty(STDOUT_FILENO)) {}

void Progress::advance(std::optional<double> done) {
  ++frames_;
  const Clock::time_point now = Clock::now();
  if (!enabled_ || (visible_ && now - drawn_ < kRedrawInterval)) return;

  const double seconds = std::chrono::duration<double>(now - started_).count();
  std::string line = fmt::format("frame {}, {:.1f} a second", frames_, static_cast<double>(frames_) / seconds);
  if (done) {
    const std::string filled(static_cast<std::size_t>(*done * kBarWidth), '#');
    line = fmt::format("{:3.0f}% [{:.<{}}] {}", *done * 100, filled, kBarWidth, line);
    if (*done > 0) line += fmt::format(", {} left", clock_time(seconds * (1 - *done) / *done));
  }
  replace_line(line.substr(0, terminal_width() - 1));  // A line that wraps could not be erased.
  visible_ = true;
  drawn_ = now;
}

void Progress::erase() {
  if (std::exchange(visible_, false)) replace_line("");
}

}  // namespace tercel::cli
