#pragma once

#include <vector>

#include "devices/cpu/plan/schedule.h"

namespace tercel::cpu {

/// What a plan runs on.
struct Cores {
  /// How many have to share each image of a batch.
  int64_t on_each_of(int64_t images) const { return images % count == 0 || images >= 8 * count ? 1 : count; }

  int count;
  int64_t cache_bytes;  ///< Each one's own.
};

/// Turns a schedule's items into steps. Consecutive layers whose results would overflow the cache become one step, a
/// chain, which takes them all through the image strip by strip; those results are then never stored whole.
std::vector<std::unique_ptr<Step>> form_steps(std::vector<Schedule::Item> items, std::span<const BufferSlot> buffers,
                                              const Cores& cores);

/// `sources[i][j]` is the layer that makes layer i's operand j, or -1 if that comes from outside.
std::unique_ptr<Step> make_chain_step(std::vector<PlacedLayer> layers, std::vector<std::vector<int>> sources,
                                      const Cores& cores);

inline constexpr int kMaxChainLength = 24;

}  // namespace tercel::cpu
