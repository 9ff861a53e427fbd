#include "streams/health.h"

#include <algorithm>

namespace tercel::streams {
namespace {

constexpr double kLately = 5;
constexpr double kUntilConnectionHolds = 1;
constexpr double kBetweenRepeats = 60;  // Of news that would come with every frame.
constexpr std::size_t kMostNews = 16;

}  // namespace

void Health::heard(double now) {
  if (std::exchange(status_.state, "live") != "live") {
    status_.reconnects += last_heard_.has_value();
    connected_since_ = now;
    if (losses_ > 0 && !is_flapping_) tell("connected");
  } else if (now >= connected_since_ + kUntilConnectionHolds) {
    losses_ = 0;
    if (std::exchange(is_flapping_, false)) tell("connected");
  }
  last_heard_ = now;
}

void Health::answered(double arrived, bool damaged, double now) {
  ++status_.results;
  status_.damaged += damaged;
  last_arrival_ = arrived;
  recent_.emplace_back(now, now - arrived);
  while (recent_.front().first < now - kLately) recent_.pop_front();
}

void Health::counted(std::int64_t frames, std::int64_t dropped, double now) {
  status_.frames = frames;
  if (std::exchange(status_.dropped, dropped) < dropped && now >= quiet_on_drops_until_) {
    tell("the work has fallen behind, so frames are dropped (" + std::to_string(dropped) + " so far)");
    quiet_on_drops_until_ = now + kBetweenRepeats;
  }
}

void Health::erred(const std::string& cause, double now) {
  ++status_.errors;
  status_.error = cause;
  if (now < quiet_on_errors_until_) return;
  tell(cause);
  quiet_on_errors_until_ = now + kBetweenRepeats;
}

void Health::lost(const std::string& cause) {
  ++status_.errors;
  const bool was_live = std::exchange(status_.state, last_heard_ ? "reconnecting" : "connecting") == "live";
  if (std::exchange(status_.error, cause) != cause || (was_live && !is_flapping_)) tell(cause + "; trying again");
  is_flapping_ |= was_live && losses_ > 0;
  ++losses_;
}

void Health::ended(const std::string& cause) {
  status_.state = cause.empty() ? "ended" : "failed";
  if (cause.empty()) return;
  ++status_.errors;
  status_.error = cause;
}

Status Health::status(double now) const {
  Status status = status_;
  if (status.state == "live" && now > *last_heard_ + timeout_) status.state = "stalled";
  if (last_arrival_) status.age = now - *last_arrival_;

  std::vector<double> latencies;
  for (const auto& [given, latency] : recent_) {
    if (given >= now - kLately) latencies.push_back(latency);
  }
  if (latencies.empty()) return status;
  const auto middle = latencies.begin() + std::ssize(latencies) / 2;
  std::ranges::nth_element(latencies, middle);
  status.latency = *middle;
  status.fps = static_cast<double>(latencies.size()) / std::min(kLately, now - started_);
  return status;
}

void Health::tell(std::string news) {
  if (news_.size() == kMostNews) news_.erase(news_.begin());
  news_.push_back(std::move(news));
}

}  // namespace tercel::streams
