#include "devices/cpu/arena.h"

#include <algorithm>
#include <map>

namespace tercel::cpu {

// Each buffer takes the lowest gap that it fits, so a network keeps returning to the same memory, which is in the
// cache.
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

  std::map<size_t, size_t> taken;  // From each start to its end.
  std::vector<bool> placed(buffers.size());
  size_t size = 0;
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
      const size_t bytes = round_up(buffers[id].bytes, kCacheLine);
      size_t start = 0;
      for (auto next = taken.begin(); next != taken.end() && next->first < start + bytes; ++next) start = next->second;
      if (start + bytes > size_t{1} << 60) fail(ErrorCode::out_of_memory, "the model's tensors are too large");
      buffers[id].place = start;
      size = std::max(size, taken[start] = start + bytes);
    }
    for (const BufferId id : used[step]) {
      if (last_step[id] == step) taken.erase(buffers[id].place);
    }
  }
  return size;
}

}  // namespace tercel::cpu
