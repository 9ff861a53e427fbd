#include "streams/intake.h"

#include <algorithm>
#include <cmath>

namespace tercel::streams {
namespace {

// A jump is longer than both of these. Reordered frames step back and forth, and a time lapse has long steps.
constexpr double kJumpSeconds = 1;
constexpr double kJumpSteps = 8;

}  // namespace

void Intake::begin(double period) {
  period_ = last_step_ = period;
  sampler_.reset();
}

std::optional<Ticket> Intake::admit(const Packet& packet, double now) {
  const bool is_first = !sampler_;
  if (is_first && !packet.key) return std::nullopt;

  Ticket ticket{.number = last_.number + 1,
                .key_number = packet.key ? last_.number + 1 : last_.key_number,
                .index = frames_,
                .epoch = last_.epoch,
                .time = packet.time.value_or(is_first ? 0 : last_.time + period_),
                .arrived = now,
                .timed = packet.time.has_value(),
                .hidden = packet.hidden,
                .damaged = packet.damaged,
                .afresh = is_first};
  const double step = is_first ? period_ : std::abs(ticket.time - last_.time);
  if (is_first || step > std::max(kJumpSeconds, kJumpSteps * last_step_)) {
    ++ticket.epoch;
    sampler_.emplace(selection_, period_);
  }
  if (!packet.hidden) {
    ticket.wanted = sampler_->wants(ticket.time, packet.key);
    ++frames_;
  }
  last_step_ = step;
  return last_ = ticket;
}

}  // namespace tercel::streams
