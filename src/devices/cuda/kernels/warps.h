#pragma once

// Work that the threads of a warp do together. On the host a warp has one lane, which does the work of all 32.

#include "devices/cuda/kernels/packs.h"

namespace tercel::cuda {

inline constexpr int kBlockWarps = kBlockThreads / 32;

#ifdef __CUDA_ARCH__
inline constexpr int kLanes = 32;
#else
inline constexpr int kLanes = 1;
#endif

TERCEL_KERNEL_CODE int own_lane() {
#ifdef __CUDA_ARCH__
  return static_cast<int>(threadIdx.x % kLanes);
#else
  return 0;
#endif
}

/// Combines `x` over each run of that many lanes, all of which get the result.
template <int kRun, class Combine>
TERCEL_KERNEL_CODE float across_lanes(float x, [[maybe_unused]] const Combine& combine) {
#ifdef __CUDA_ARCH__
  TERCEL_UNROLL
  for (int distance = kRun / 2; distance > 0; distance /= 2) x = combine(x, __shfl_xor_sync(~0U, x, distance));
#endif
  return x;
}

/// What each of a block's threads or warps keeps from one phase to the next. On the GPU that is registers.
template <class T, int kOwners>
struct Kept {
#ifdef __CUDA_ARCH__
  TERCEL_KERNEL_CODE T& operator[](int /*owner*/) { return own; }
  T own;
#else
  TERCEL_KERNEL_CODE T& operator[](int owner) { return all[owner]; }
  T all[kOwners];
#endif
};

template <class T>
using PerThread = Kept<T, kBlockThreads>;
template <class T>
using PerWarp = Kept<T, kBlockWarps>;

/// Starts to copy a pack into shared memory, or zeros if it is not `present`, although `from` must be valid then
/// too. It passes through the first-level cache only if the block will read it again.
template <bool kIsReadAgain, class T>
TERCEL_KERNEL_CODE void start_copy(T* to, const T* from, bool present) {
#if __CUDA_ARCH__ >= 800
  const auto target = static_cast<unsigned>(__cvta_generic_to_shared(to));
  const int bytes = present ? kPackBytes : 0;
  if constexpr (kIsReadAgain) {
    asm volatile("cp.async.ca.shared.global [%0], [%1], 16, %2;" ::"r"(target), "l"(from), "r"(bytes) : "memory");
  } else {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(target), "l"(from), "r"(bytes) : "memory");
  }
#else
  *reinterpret_cast<Pack<T>*>(to) = present ? load_pack<kPackWidth<T>>(from) : Pack<T>{};
#endif
}

/// Makes a batch of the copies that the thread has started since the last one.
TERCEL_KERNEL_CODE void end_batch_of_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

/// Waits for all but the thread's latest batches.
template <int kLatest>
TERCEL_KERNEL_CODE void wait_for_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(kLatest) : "memory");
#endif
}

}  // namespace tercel::cuda
