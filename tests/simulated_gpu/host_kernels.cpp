#include "simulated_gpu/host_kernels.h"

#include <algorithm>
#include <span>
#include <stdexcept>

#include "devices/cuda/kernels/launch.h"

namespace tercel::cuda {
namespace {

/// Neighbouring blocks take their threads in opposite orders, so a phase that depends on the order goes wrong in one.
struct HostBlock {
  void in_some_order(int count, const auto& body) const {
    for (int i = 0; i < count; ++i) body(index % 2 == 0 ? count - 1 - i : i);
  }
  void threads(const auto& body) const { in_some_order(kBlockThreads, body); }
  void warps(const auto& body) const { in_some_order(kBlockWarps, body); }
  void each(const auto& body) const { threads(body); }
  static void sync() {}
  static bool any(bool holds) { return holds; }

  int index;
};

template <class Kernel>
void run(const Kernel& kernel) {
  if constexpr (Cooperative<Kernel>) {
    for (int block = kernel.blocks - 1; block >= 0; --block) {
      typename Kernel::Shared shared;
      const std::span bytes = std::as_writable_bytes(std::span(&shared, 1));
      constexpr std::byte kNan{0xFF};
      std::ranges::fill(bytes, kNan);
      kernel(HostBlock{block}, shared);
      if (std::ranges::any_of(bytes.subspan(shared_bytes_of(kernel)), [](std::byte byte) { return byte != kNan; })) {
        throw std::logic_error("a kernel writes more shared memory than it asked for");
      }
    }
  } else {
    for (int thread = kernel.threads - 1; thread >= 0; --thread) kernel(thread);
  }
}

}  // namespace

void run_on_host(const Launch& launch) {
  with_kernel(launch, [](const auto& kernel) { run(kernel); });
}

}  // namespace tercel::cuda
