#include "devices/common/arena.h"

#include <algorithm>

#include "devices/common/arena_layout.h"

namespace tercel {

size_t lay_out_arena(std::vector<StepBuffers> steps, std::span<BufferSlot> buffers, int64_t alignment,
                     size_t reserved) {
  std::vector<size_t> last_step(buffers.size());
  for (size_t step = 0; step < steps.size(); ++step) {
    std::erase_if(steps[step].used,
                  [&](BufferId id) { return buffers[id].kind != BufferSlot::Kind::arena || buffers[id].bytes == 0; });
    for (const BufferId id : steps[step].used) last_step[id] = step;
  }

  ArenaLayout layout(alignment);
  if (reserved > 0) layout.take(reserved);
  std::vector<bool> placed(buffers.size());
  for (size_t step = 0; step < steps.size(); ++step) {
    std::vector<BufferId>& used = steps[step].used;
    // Writing over an operand spares the cache from fetching the result's old bytes.
    for (const BufferId spent : steps[step].spent) {
      if (std::ranges::count(used, spent) != 1 || last_step[spent] != step) continue;
      const BufferId result = used[0];
      if (placed[result] || buffers[result].bytes != buffers[spent].bytes) continue;
      placed[result] = true;
      buffers[result].place = buffers[spent].place;
      std::erase(used, spent);
    }
    for (const BufferId id : used) {
      if (placed[id]) continue;
      placed[id] = true;
      buffers[id].place = layout.take(buffers[id].bytes);
    }
    for (const BufferId id : used) {
      if (last_step[id] == step) layout.give_back(buffers[id].place);
    }
  }
  return layout.size();
}

}  // namespace tercel
