#include "streams/ledger.h"

#include <algorithm>
#include <tuple>

namespace tercel::streams {
namespace {

bool is_shown_before(const Ticket& a, const Ticket& b) {
  return a.timed && b.timed && std::tie(a.epoch, a.time) < std::tie(b.epoch, b.time);
}

}  // namespace

bool Ledger::enter(Ticket ticket) {
  if (ticket.afresh) {
    start_ = ticket;
    next_index_ = ticket.index;
  }
  if (ticket.hidden) return false;
  ticket.wanted &= !is_orphan(ticket);
  ticket.damaged |= ticket.key_number == damaged_key_number_;
  if (inside_.size() == kMostInside) {
    inside_.erase(inside_.begin());
    ++next_index_;
  }
  inside_.push_back(ticket);
  return ticket.wanted;
}

std::optional<Ticket> Ledger::leave(std::int64_t number, double period) {
  const auto place = std::ranges::find(inside_, number, &Ticket::number);
  if (place == inside_.end()) return std::nullopt;
  Ticket ticket = *place;
  inside_.erase(place);

  // These were skipped, or lost.
  next_index_ += std::erase_if(inside_, [&](const Ticket& other) { return is_shown_before(other, ticket); });
  if (!ticket.timed) ticket.time += period * static_cast<double>(next_index_ - ticket.index);
  ticket.index = next_index_++;
  return ticket;
}

bool Ledger::damage(std::int64_t number, bool spreads) {
  const auto place = std::ranges::find(inside_, number, &Ticket::number);
  if (place == inside_.end() || is_orphan(*place)) return false;
  place->damaged = true;
  if (spreads) {
    damaged_key_number_ = std::max(damaged_key_number_, place->key_number);
    for (auto later = place; later != inside_.end(); ++later) later->damaged |= later->key_number == place->key_number;
  }
  return true;
}

bool Ledger::awaits() const { return std::ranges::any_of(inside_, &Ticket::wanted); }

bool Ledger::is_orphan(const Ticket& ticket) const { return is_shown_before(ticket, start_); }

}  // namespace tercel::streams
