#pragma once

#include <chrono>
#include <string>

/// Ctrl-C, SIGTERM, a closed terminal and a closed pipe, as requests to stop early and in good order.
namespace tercel::cli {

/// From now on, these signals only make `interrupted` true. A second Ctrl-C or SIGTERM ends the process at once.
void catch_interruptions();

bool interrupted();

/// How often a wait should ask.
inline constexpr std::chrono::milliseconds kInterruptionCheck{50};

/// Ends the process by the signal that was caught, if any, so that a shell's loop around it stops too.
void pass_on_interruption();

/// Names the file to remove if the process ends at once, in place of any named before.
void remove_on_abrupt_end(const std::string& path);

}  // namespace tercel::cli
