#include "devices/cpu/arena.h"

#include <algorithm>

#include "device/arena_layout.h"

namespace tercel::cpu {

size_t lay_out_arena(std::span<const std::unique_ptr<Step>> steps, std::span<BufferSlot> buffers) {
  constexpr int64_t kCacheLine = 64;
  std::vector<std::vector<BufferId>> used(steps.size());
  std::vector<size_t> last_step(buffers.size());
  for (size_t step = 0; step < steps.size(); ++step) {
    used[step] = steps[step]->buffers();
    std::erase_if(used[step],
                  [&](BufferId id) { return buffers[id].kind != BufferSlot::Kind::arena || buffers[id].bytes == 0; });
    for (const BufferId id : used[step]) last_step[id] = step;
  }

  ArenaLayout layout(kCacheLine);
  std::vector<bool> placed(buffers.size());
  for (size_t step = 0; step < steps.size(); ++step) {
    // Writing over an operand spares the cache from fetching the result's old bytes.
    for (const BufferId spent : steps[step]->spent_buffers()) {
      if (std::ranges::count(used[step], spent) != 1 || last_step[spent] != step) continue;
      const BufferId result = used[step][0];
      if (placed[result] || buffers[result].bytes != buffers[spent].bytes) continue;
      placed[result] = true;
      buffers[result].place = buffers[spent].place;
      std::erase(used[step], spent);
    }
    for (const BufferId id : used[step]) {
      if (placed[id]) continue;
      placed[id] = true;
      buffers[id].place = layout.take(buffers[id].bytes);
    }
    for (const BufferId id : used[step]) {
      if (last_step[id] == step) layout.give_back(buffers[id].place);
    }
  }
  return layout.size();
}

}  // namespace tercel::cpu
