#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tercel::streams {

/// How a stream is doing. Times are in seconds.
struct Status {
  std::string_view state = "connecting";  ///< Or live, stalled, reconnecting, ended or failed.
  double fps = 0;                         ///< Results a second, lately.
  std::optional<double> age;              ///< Since the frame of the last result arrived.
  std::optional<double> latency;          ///< From a frame's arrival to its result: the median, lately.
  std::int64_t frames = 0;                ///< That have arrived.
  std::int64_t results = 0;
  std::int64_t dropped = 0;
  std::int64_t damaged = 0;  ///< Of the results.
  std::int64_t errors = 0;
  std::int64_t reconnects = 0;
  std::string error;  ///< The last.
};

/// Keeps a stream's status, and the news of it that a person should hear.
class Health {
 public:
  /// `timeout` is for how long a live stream may be silent.
  Health(double timeout, double now) : timeout_(timeout), started_(now) {}

  void heard(double now);
  void answered(double arrived, bool damaged, double now);
  void counted(std::int64_t frames, std::int64_t dropped, double now);

  /// A fault in one frame.
  void erred(const std::string& cause, double now);

  /// A connection that broke or was not made. `losses` counts them, since the last that held.
  void lost(const std::string& cause);
  int losses() const { return losses_; }

  /// `cause` is empty for a good end.
  void ended(const std::string& cause);

  Status status(double now) const;
  std::vector<std::string> take_news() { return std::exchange(news_, {}); }

 private:
  void tell(std::string news);

  double timeout_;
  double started_;
  Status status_;
  int losses_ = 0;
  double connected_since_ = 0;
  bool is_flapping_ = false;  ///< Connections break as soon as they are made, which is no news after the first.
  std::optional<double> last_heard_;
  std::optional<double> last_arrival_;
  std::deque<std::pair<double, double>> recent_;  ///< When each result was given, and its latency.
  std::vector<std::string> news_;
  double quiet_on_drops_until_ = 0;
  double quiet_on_errors_until_ = 0;
};

}  // namespace tercel::streams
