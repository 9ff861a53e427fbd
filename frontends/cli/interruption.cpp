#include "interruption.h"

#include <unistd.h>

#include <array>
#include <atomic>
#include <climits>
#include <csignal>
#include <cstring>
#include <ctime>

namespace tercel::cli {
namespace {

std::atomic<int> caught = 0;
std::atomic<long long> caught_at = 0;
std::atomic<bool> has_unfinished_file = false;
std::array<char, PATH_MAX> unfinished_file{};

long long milliseconds() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000LL + now.tv_nsec / 1'000'000;
}

void end_by(int number) {
  std::signal(number, SIG_DFL);
  std::raise(number);
}

void on_signal(int number) {
  // `timeout` and the like signal the process and then its group, which is one request.
  constexpr int kEchoMilliseconds = 250;
  long long first = 0;
  if (caught_at.compare_exchange_strong(first, milliseconds())) {
    caught = number;
  } else if ((number == SIGINT || number == SIGTERM) && milliseconds() - first > kEchoMilliseconds) {
    if (has_unfinished_file) unlink(unfinished_file.data());
    end_by(number);
  }
}

}  // namespace

void catch_interruptions() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) {
    const bool was_ignored = std::signal(number, on_signal) == SIG_IGN;
    if (was_ignored && number == SIGHUP) std::signal(number, SIG_IGN);  // As under nohup.
  }
}

bool interrupted() { return caught != 0; }

void pass_on_interruption() {
  if (interrupted()) end_by(caught);
}

void remove_on_abrupt_end(const std::string& path) {
  has_unfinished_file = false;
  if (path.size() >= unfinished_file.size()) return;
  std::memcpy(unfinished_file.data(), path.c_str(), path.size() + 1);
  has_unfinished_file = true;
}

}  // namespace tercel::cli
