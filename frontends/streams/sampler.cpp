#include "streams/sampler.h"

#include <algorithm>
#include <cmath>

namespace tercel::streams {
namespace {

constexpr std::size_t kRememberedSlots = 32;  // More than any codec reorders.

}  // namespace

bool Sampler::wants(double time, bool key) {
  if (key) {
    key_interval_ = std::max(key_interval_, time - last_key_.value_or(time));
    last_key_ = time;
  }
  if (selection_.keyframes && !key) return false;
  if (selection_.fps == 0) return count_++ % selection_.every == 0;

  // Slots begin between two frames, so that a jittering clock does not move a frame into the one before.
  const double length = 1 / selection_.fps, margin = std::min(period_, length) / 2;
  if (!origin_) origin_ = time - margin;
  // If every slot has a keyframe, nothing else need be decoded.
  if (!key && last_key_ && key_interval_ < length + margin && time < *last_key_ + key_interval_) return false;

  const bool is_first = filled_slots_.insert(std::floor((time - *origin_) / length)).second;
  if (filled_slots_.size() > kRememberedSlots) filled_slots_.erase(filled_slots_.begin());
  return is_first;
}

}  // namespace tercel::streams
