#include "output/status_board.h"

#include <fmt/core.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "failure.h"
#include "interruption.h"
#include "text.h"

namespace tercel::cli {
namespace {

using Json = nlohmann::ordered_json;
using Seconds = std::chrono::duration<double>;

Json to_milliseconds(std::optional<double> seconds) {
  return seconds ? Json(std::round(*seconds * 1000) / 1000) : Json();
}

std::string duration_text(std::optional<double> seconds) {
  if (!seconds) return "-";
  return *seconds < 1 ? fmt::format("{:.0f} ms", *seconds * 1000)
                      : fmt::format("{:.{}f} s", *seconds, *seconds < 100 ? 1 : 0);
}

}  // namespace

StatusBoard::StatusBoard(std::span<const Source> sources, std::optional<double> interval, Console& console)
    : sources_(sources), interval_(interval), console_(console) {
  for (std::size_t number = 0; number < sources.size(); ++number) {
    if (sources[number].camera) cameras_.push_back(number);
  }
}

void StatusBoard::update() {
  if (empty()) return;
  const Clock::time_point now = Clock::now();
  if (now - told_ >= kInterruptionCheck) {
    told_ = now;
    tell_news();
  }
  if (interval_ && now - written_ >= Seconds(*interval_)) {
    written_ = now;
    write_json();
  }
  if (console_.wants_footer()) show_table();
}

void StatusBoard::finish() {
  tell_news();
  if (interval_) return write_json();
  for (const std::size_t number : cameras_) {
    const media::CameraStatus status = sources_[number].camera->status().value();
    if (status.dropped + status.damaged == 0) continue;
    console_.try_to_write(
        as_report(fmt::format("{}: {} results, of which {} damaged, and {} frames dropped",
                              printable(sources_[number].name), status.results, status.damaged, status.dropped)));
  }
}

void StatusBoard::tell_news() {
  for (const std::size_t number : cameras_) {
    for (const std::string& news : sources_[number].camera->take_news())
      console_.try_to_write(as_report(printable(sources_[number].name + ": " + news)));
  }
}

void StatusBoard::write_json() {
  const double now = Seconds(std::chrono::system_clock::now().time_since_epoch()).count();
  for (const std::size_t number : cameras_) {
    const media::CameraStatus status = sources_[number].camera->status().value();
    const Json line{{"source", sources_[number].name},
                    {"stream", number},
                    {"time", to_milliseconds(now)},
                    {"state", to_string(status.state)},
                    {"fps", std::round(status.fps * 100) / 100},
                    {"age", to_milliseconds(status.age)},
                    {"latency", to_milliseconds(status.latency)},
                    {"frames", status.frames},
                    {"results", status.results},
                    {"dropped", status.dropped},
                    {"damaged", status.damaged},
                    {"errors", status.errors},
                    {"reconnects", status.reconnects},
                    {"error", status.error.empty() ? Json() : Json(status.error)}};
    console_.try_to_write(line.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n');
  }
}

void StatusBoard::show_table() {
  std::vector<std::string> lines;
  const auto add = [&](const auto&... cells) {
    lines.push_back(fmt::format("{:<12} {:>5} {:>7} {:>7} {:>7} {:>6}  {}", cells...));
  };
  add("state", "fps", "age", "latency", "dropped", "errors", "source");
  for (const std::size_t number : cameras_) {
    const media::CameraStatus status = sources_[number].camera->status().value();
    add(to_string(status.state), fmt::format("{:.1f}", status.fps), duration_text(status.age),
        duration_text(status.latency), status.dropped, status.errors, printable(sources_[number].name));
  }
  console_.show_footer(lines);
}

}  // namespace tercel::cli
