// The only file that nvcc compiles: it gives each kernel's body its threads.

// The graph's headers bring in fmt, which takes nvcc to lack constexpr and then does not compile as C++20.
#define FMT_USE_CONSTEXPR 1
// nvcc cannot see that an epilogue keeps a value before it asks for it.
#pragma nv_diag_suppress 549

#include "devices/cuda/kernels/launch.h"
#include "devices/cuda/plugin/kernels.h"
#include "devices/cuda/plugin/status.h"

namespace tercel::cuda {
namespace {

struct GpuBlock {
  template <class Body>
  TERCEL_KERNEL_CODE void each(const Body& body) const {
#ifdef __CUDA_ARCH__
    body(static_cast<int>(threadIdx.x));
    __syncthreads();
#endif
  }

  int index;
};

// Kernels index their own tables. Without `__grid_constant__`, each thread would first copy them to local memory.
template <class Kernel>
__global__ void __launch_bounds__(kBlockThreads) run(const __grid_constant__ Kernel kernel) {
  if constexpr (Cooperative<Kernel>) {
    __shared__ typename Kernel::Shared shared;
    kernel(GpuBlock{static_cast<int>(blockIdx.x)}, shared);
  } else {
    const auto thread = static_cast<int>(blockIdx.x * kBlockThreads + threadIdx.x);
    if (thread < kernel.threads) kernel(thread);
  }
}

template <class Kernel>
void start(const Kernel& kernel, cudaStream_t stream) {
  dim3 grid;
  if constexpr (Cooperative<Kernel>) {
    grid.x = kernel.blocks;
  } else {
    grid.x = (kernel.threads + kBlockThreads - 1) / kBlockThreads;
  }
  void* arguments[] = {const_cast<Kernel*>(&kernel)};
  check(cudaLaunchKernel(run<Kernel>, grid, dim3(kBlockThreads), arguments, 0, stream), "cudaLaunchKernel");
}

}  // namespace

void launch_kernel(const Launch& launch, cudaStream_t stream) {
  std::visit([&](const auto& kernel) { start(kernel, stream); }, launch.kernel);
}

}  // namespace tercel::cuda
