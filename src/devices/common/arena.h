#pragma once

#include <span>
#include <vector>

#include "devices/common/view.h"

namespace tercel {

/// Memory that a plan refers to.
struct BufferSlot {
  enum class Kind { input, output, constant, arena };

  Kind kind;
  /// The number of the input, output or constant, or the offset in the arena once that is laid out.
  size_t place = 0;
  size_t bytes = 0;
};

/// The buffers that one step of a plan reads or writes.
struct StepBuffers {
  std::vector<BufferId> used;
  /// Operands whose place the result may take, if no later step reads them. The result is then the first of `used`.
  std::vector<BufferId> spent;
};

/// Gives each of the arena's buffers an offset, so that those in use at the same time do not overlap, and returns the
/// arena's size. A buffer that no step uses takes no room, and none lies in the first `reserved` bytes.
size_t lay_out_arena(std::vector<StepBuffers> steps, std::span<BufferSlot> buffers, int64_t alignment,
                     size_t reserved = 0);

}  // namespace tercel
