#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace tercel::cli {

/// Standard output and standard error while media are processed. A reader that stops reading either does not keep an
/// interruption from being heeded. If standard error is a terminal, its last lines are a footer that is kept up to
/// date.
class Console {
 public:
  /// With `is_live`, messages that a full standard error cannot take are left out.
  explicit Console(bool is_live);
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;
  ~Console() { erase_footer(); }

  /// Writes to standard output, and calls `meanwhile` every so often while that is full.
  void print(std::string_view text, const std::function<void()>& meanwhile);

  /// Tells the user something.
  void report(std::string_view message);

  /// Writes a line to standard error, unless that is full: the work matters more than the news of it.
  void try_to_write(std::string_view line);

  /// Whether there is a footer, and it is time to show it again.
  bool wants_footer() const;
  void show_footer(const std::vector<std::string>& lines);
  void erase_footer();

 private:
  bool is_live_;
  bool has_footer_;
  bool shares_terminal_;
  std::size_t footer_lines_ = 0;
  std::chrono::steady_clock::time_point drawn_;
};

/// Standard output cannot be written, which ends the command.
class OutputError : public std::exception {
 public:
  const char* what() const noexcept override { return "cannot write to standard output"; }
};

}  // namespace tercel::cli
