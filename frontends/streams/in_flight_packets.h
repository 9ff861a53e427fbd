#pragma once

#include <optional>
#include <vector>

#include "streams/packet_info.h"

namespace tercel::streams {

/// The packets that are inside a decoder, which gives their frames later, in another order, or never.
class InFlightPackets {
 public:
  static constexpr std::size_t kMostInside = 64;  ///< More than any decoder holds.

  /// Notes a packet that goes in. Returns whether its frame is wanted still.
  bool enter(PacketInfo info);

  /// What is known of a frame that comes out, with its index and time in the order of display.
  std::optional<PacketInfo> leave(std::int64_t number, double period);

  /// Marks a packet as damaged, and with it those that follow up to the next keyframe, if they may build on it.
  /// Returns false for one that could not have been decoded anyway.
  bool damage(std::int64_t number, bool spreads);

  /// Whether a wanted frame is inside.
  bool awaits() const;

  bool empty() const { return inside_.empty(); }
  void clear() { inside_.clear(); }

 private:
  /// Whether it is shown before the keyframe that the decoder started from, and so lacks what it builds on.
  bool is_orphan(const PacketInfo& info) const;

  std::vector<PacketInfo> inside_;
  std::int64_t next_index_ = 0;
  PacketInfo start_;
  std::int64_t damaged_key_number_ = -1;
};

}  // namespace tercel::streams
