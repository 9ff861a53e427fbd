#include "simulated_gpu/host_kernels.h"

#include <cstring>

#include "devices/cuda/kernels/launch.h"

namespace tercel::cuda {
namespace {

/// Neighbouring blocks take their threads in opposite orders, so a phase that depends on the order goes wrong in one.
struct HostBlock {
  void each(const auto& body) const {
    for (int i = 0; i < kBlockThreads; ++i) body(index % 2 == 0 ? kBlockThreads - 1 - i : i);
  }

  int index;
};

template <class Kernel>
void run(const Kernel& kernel) {
  if constexpr (Cooperative<Kernel>) {
    for (int block = kernel.blocks - 1; block >= 0; --block) {
      typename Kernel::Shared shared;
      std::memset(&shared, 0xFF, sizeof(shared));  // NaNs.
      kernel(HostBlock{block}, shared);
    }
  } else {
    for (int thread = kernel.threads - 1; thread >= 0; --thread) kernel(thread);
  }
}

}  // namespace

void run_on_host(const Launch& launch) {
  std::visit([](const auto& kernel) { run(kernel); }, launch.kernel);
}

}  // namespace tercel::cuda
