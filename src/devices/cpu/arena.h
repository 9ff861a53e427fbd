#pragma once

#include <span>

#include "devices/cpu/schedule.h"

namespace tercel::cpu {

/// Gives each of the arena's buffers an offset, so that those in use at the same time do not overlap, and returns the
/// arena's size. A buffer that no step uses takes no room.
size_t lay_out_arena(std::span<const std::unique_ptr<Step>> steps, std::span<BufferSlot> buffers);

}  // namespace tercel::cpu
