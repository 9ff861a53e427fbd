#include "output/console.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <utility>

#include "failure.h"
#include "interruption.h"

namespace tercel::cli {
namespace {

constexpr std::chrono::milliseconds kRedrawInterval{100};

/// Whether PIPE_BUF bytes can be written without waiting, or writing would fail at once.
bool is_ready(int file, std::chrono::milliseconds wait = {}) {
  pollfd request{.fd = file, .events = POLLOUT};
  return poll(&request, 1, static_cast<int>(wait.count())) > 0;
}

/// Returns false on a failure. An interruption ends it once the reader takes no more.
bool write_all(int file, std::string_view text, const std::function<void()>& meanwhile = {}) {
  while (!text.empty()) {
    if (is_ready(file, kInterruptionCheck)) {
      const ssize_t count = write(file, text.data(), std::min<std::size_t>(text.size(), PIPE_BUF));
      if (count < 0 && errno != EINTR && errno != EAGAIN) return false;
      text.remove_prefix(std::max<ssize_t>(count, 0));
    } else if (interrupted()) {
      break;
    } else if (meanwhile) {
      meanwhile();
    }
  }
  return true;
}

winsize terminal_size() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 && size.ws_row > 0 ? size : winsize{24, 80};
}

}  // namespace

Console::Console(bool is_live)
    : is_live_(is_live), has_footer_(isatty(STDERR_FILENO)), shares_terminal_(isatty(STDOUT_FILENO)) {}

void Console::print(std::string_view text, const std::function<void()>& meanwhile) {
  if (shares_terminal_) erase_footer();
  // A reader that has gone, such as `head`, counts as Ctrl-C.
  if (!write_all(STDOUT_FILENO, text, meanwhile) && !interrupted()) throw OutputError();
}

void Console::report(std::string_view message) {
  if (is_live_) return try_to_write(as_report(message));
  erase_footer();
  write_all(STDERR_FILENO, as_report(message));
}

void Console::try_to_write(std::string_view line) {
  if (!is_ready(STDERR_FILENO)) return;
  erase_footer();
  write_all(STDERR_FILENO, line);
}

bool Console::wants_footer() const {
  return has_footer_ && (footer_lines_ == 0 || std::chrono::steady_clock::now() - drawn_ >= kRedrawInterval) &&
         is_ready(STDERR_FILENO);
}

void Console::show_footer(const std::vector<std::string>& lines) {
  // What wraps or scrolls away could not be erased.
  const winsize size = terminal_size();
  std::string text = footer_lines_ > 1 ? fmt::format("\x1b[{}A", footer_lines_ - 1) : "";
  footer_lines_ = std::min<std::size_t>(lines.size(), size.ws_row);
  for (std::size_t at = 0; at < footer_lines_; ++at)
    text += fmt::format("{}\r{}\x1b[K", at > 0 ? "\n" : "", lines[at].substr(0, size.ws_col - 1));
  write_all(STDERR_FILENO, text);
  drawn_ = std::chrono::steady_clock::now();
}

void Console::erase_footer() {
  if (const std::size_t lines = std::exchange(footer_lines_, 0); lines > 0)
    write_all(STDERR_FILENO, lines > 1 ? fmt::format("\x1b[{}A\r\x1b[J", lines - 1) : "\r\x1b[K");
}

}  // namespace tercel::cli
