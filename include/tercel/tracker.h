#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "tercel/detector.h"
#include "tercel/export.h"

namespace tercel {

struct TrackerOptions {
  /// An object that scores more than this begins a track. A weaker one can only continue a track of the frame before,
  /// which carries an object through blur or partial cover.
  float score = 0.5F;

  /// For how many seconds an object that is out of sight can get its id back.
  double memory = 1;
};

/// Gives the objects of one video ids that last from frame to frame, by where their boxes are and how they move.
///
///     tercel::Tracker tracker({.score = detect.score()});
///     const auto found = detect.with_score(detect.score() / 2)(frame);
///     const std::vector<std::int64_t> ids = tracker.update(found, seconds);
class TERCEL_API Tracker {
 public:
  explicit Tracker(const TrackerOptions& options = {});
  Tracker(Tracker&& other) noexcept;
  Tracker& operator=(Tracker&& other) noexcept;
  ~Tracker();

  /// Takes the objects of the next frame, and its time in seconds. Returns an id for each, counted from 1, or 0 for a
  /// weak one that continues no track. If time has gone back, it resets first.
  std::vector<std::int64_t> update(std::span<const Detection> detections, double time);

  /// Forgets every object, as after a cut. No id is given out again.
  void reset();

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace tercel
