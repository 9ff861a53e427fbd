#pragma once

// Two GPUs played on the host, as strict as they can be made, so that a mistake in placement or order fails a test:
// - Their memory cannot be touched except by queued work, starts as NaN, and ends at a page that faults.
// - Queued work waits until something waits for it. Even a copy from the host reads its source only then.
// - A recording keeps its addresses, and refuses what a CUDA graph refuses.

#include <cstddef>
#include <cstdint>
#include <functional>

#include "devices/cuda/driver.h"

namespace tercel::simulated {

/// What has been asked of either GPU since `take_counts` was last called.
struct Counts {
  std::int64_t launches = 0;  ///< Kernels and library calls that were queued one by one.
  std::int64_t recordings = 0;
  std::int64_t replays = 0;
  std::int64_t allocations = 0;
  std::size_t uploaded = 0;
  std::size_t downloaded = 0;
  std::size_t copied_within = 0;
};
Counts take_counts();

/// In bytes, pinned memory included.
std::size_t memory_in_use();

struct Conditions {
  std::size_t capacity = SIZE_MAX;
  bool can_record = true;
  bool kernels_fail = false;
  bool libraries_refuse = false;
  cuda::Abilities abilities{
      .multiprocessors = 132, .shared_bytes = 227 << 10, .has_tensor_cores = true, .has_quick_tf32 = true};
};
void set_conditions(const Conditions& conditions);

/// Queues the test's own work, as if it were a kernel. Null is the default stream, and any unknown handle another
/// program's.
void enqueue(void* stream, std::function<void()> work);

}  // namespace tercel::simulated

/// `enqueue` for C and ctypes.
extern "C" void simulated_gpu_enqueue(void* stream, void (*work)(void* data), void* data);
