#include "tercel/tracker.h"

#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include "base/error.h"
#include "base/float_mode.h"
#include "vision/boxes.h"
#include "vision/tracking/assignment.h"
#include "vision/tracking/motion.h"

// Association in two rounds, after Zhang and others' ByteTrack: strong boxes choose first, and weak ones get what is
// left of the tracks that are in sight.
namespace tercel {
namespace {

constexpr float kStrongOverlap = 0.2F;
constexpr float kWeakOverlap = 0.5F;

/// A detector may take a car for a truck in one frame, so the class only decides between boxes that both fit.
constexpr double kOtherClassShare = 0.5;

struct Track {
  int64_t id = 0;
  int class_id = 0;
  Motion motion;
  double seen_at = 0;
  bool in_sight = true;    ///< In the frame before.
  bool confirmed = false;  ///< Seen more than once.
  bool matched = true;     ///< In this frame.
};

/// Half a box's size more on each side.
Box widened(const Box& box) {
  const float x = (box.x1 - box.x0) / 2, y = (box.y1 - box.y0) / 2;
  return {box.x0 - x, box.y0 - y, box.x1 + x, box.y1 + y};
}

}  // namespace

struct Tracker::State {
  void advance(double now) {
    if (time && now < *time) tracks.clear();
    const double step = now - time.value_or(now);
    // Where frames are further apart than the memory is long, tracks must still get from one to the next.
    const double memory = std::max(options.memory, 2 * last_step);
    std::erase_if(tracks, [&](const Track& track) { return now - track.seen_at > memory; });
    for (Track& track : tracks) {
      track.in_sight = std::exchange(track.matched, false);
      if (!track.in_sight) track.motion.hold_size();
      track.motion.predict(step);
    }
    if (step > 0) last_step = step;
    time = now;
  }

  /// Pairs the objects that have no id yet with the tracks that have no object. `fit` is 0 for a pair that cannot be,
  /// as is any whose widened boxes are apart.
  void associate(std::span<const Detection> detections, std::span<int64_t> ids, const auto& fit) {
    BoxIndex nearby;
    for (int64_t row = 0; row < std::ssize(detections); ++row) {
      if (ids[row] == 0) nearby.add(bounds_of(widened(detections[row].box)), row);
    }
    std::vector<std::vector<Option>> choices(detections.size());
    for (int column = 0; column < std::ssize(tracks); ++column) {
      const Track& track = tracks[column];
      const Box expected = track.motion.box();
      if (track.matched) continue;
      nearby.any_near(bounds_of(widened(expected)), [&](int64_t row) {
        const double gain = fit(detections[row], track, expected);
        const double share = detections[row].class_id == track.class_id ? 1 : kOtherClassShare;
        if (gain > 0) choices[row].push_back({column, gain * share});
        return false;
      });
    }
    const std::vector<int> columns = assign(choices, static_cast<int>(tracks.size()));
    for (size_t row = 0; row < detections.size(); ++row) {
      if (columns[row] == kUnassigned) continue;
      Track& track = tracks[columns[row]];
      track.motion.correct(detections[row].box);
      if (is_strong(detections[row])) track.class_id = detections[row].class_id;
      track.seen_at = *time;
      track.matched = track.confirmed = true;
      ids[row] = track.id;
    }
  }

  bool is_strong(const Detection& found) const { return found.score > options.score; }

  TrackerOptions options;
  std::vector<Track> tracks;
  int64_t last_id = 0;
  std::optional<double> time;
  double last_step = std::numeric_limits<double>::infinity();
};

Tracker::Tracker(const TrackerOptions& options) : state_(std::make_unique<State>()) {
  require_argument(std::isfinite(options.score), "a tracker's score should be a number, got {}", options.score);
  require_argument(options.memory >= 0, "a tracker's memory should be 0 seconds or more, got {}", options.memory);
  state_->options = options;
}

Tracker::Tracker(Tracker&& other) noexcept = default;
Tracker& Tracker::operator=(Tracker&& other) noexcept = default;
Tracker::~Tracker() = default;

std::vector<int64_t> Tracker::update(std::span<const Detection> detections, double time) {
  require_argument(std::isfinite(time), "a frame's time should be a number, got {}", time);
  const StandardFloatMode mode;
  State& state = *state_;
  state.advance(time);

  std::vector<int64_t> ids(detections.size());
  const auto above = [](float least, float value) { return value > least ? value : 0; };
  state.associate(detections, ids, [&](const Detection& found, const Track&, const Box& expected) {
    return state.is_strong(found) ? above(kStrongOverlap, overlap(found.box, expected)) : 0;
  });
  state.associate(detections, ids, [&](const Detection& found, const Track& track, const Box& expected) {
    return track.in_sight ? above(kWeakOverlap, overlap(found.box, expected)) : 0;
  });
  // At a few frames a second, an object whose speed is not known yet can be clear of its first box.
  state.associate(detections, ids, [&](const Detection& found, const Track& track, const Box& expected) {
    const bool may_be = state.is_strong(found) && !track.confirmed && found.class_id == track.class_id;
    return may_be ? above(kStrongOverlap, overlap(widened(found.box), widened(expected))) : 0;
  });

  std::erase_if(state.tracks, [](const Track& track) { return !track.matched && !track.confirmed; });
  for (size_t i = 0; i < detections.size(); ++i) {
    if (ids[i] != 0 || !state.is_strong(detections[i])) continue;
    ids[i] = ++state.last_id;
    state.tracks.push_back({ids[i], detections[i].class_id, Motion(detections[i].box), time});
  }
  return ids;
}

void Tracker::reset() { *state_ = {.options = state_->options, .last_id = state_->last_id}; }

}  // namespace tercel
