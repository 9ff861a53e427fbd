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
  TERCEL_KERNEL_CODE void threads([[maybe_unused]] const Body& body) const {
#ifdef __CUDA_ARCH__
    body(static_cast<int>(threadIdx.x));
#endif
  }

  template <class Body>
  TERCEL_KERNEL_CODE void warps([[maybe_unused]] const Body& body) const {
#ifdef __CUDA_ARCH__
    body(static_cast<int>(threadIdx.x / kLanes));
#endif
  }

  TERCEL_KERNEL_CODE void sync() const {
#ifdef __CUDA_ARCH__
    __syncthreads();
#endif
  }

  TERCEL_KERNEL_CODE bool any(bool holds) const {
#ifdef __CUDA_ARCH__
    holds = __syncthreads_or(holds) != 0;
#endif
    return holds;
  }

  template <class Body>
  TERCEL_KERNEL_CODE void each(const Body& body) const {
    threads(body);
    sync();
  }

  int index;
};

template <class Kernel>
constexpr int resident_blocks() {
  if constexpr (requires { Kernel::kResidentBlocks; }) {
    return Kernel::kResidentBlocks;
  } else {
    return 0;
  }
}

// Kernels index their own tables. Without `__grid_constant__`, each thread would first copy them to local memory.
template <class Kernel>
__global__ void __launch_bounds__(kBlockThreads, resident_blocks<Kernel>()) run(const __grid_constant__ Kernel kernel) {
#if __CUDA_ARCH__ >= 900
  // This kernel may have started early. It waits for the one before it, and then lets the next start early too.
  asm volatile("griddepcontrol.wait;" ::: "memory");
  asm volatile("griddepcontrol.launch_dependents;");
#endif
  if constexpr (Cooperative<Kernel>) {
    extern __shared__ __align__(kPackBytes) std::byte shared[];
    // For sm_90, the compiler would otherwise ask a slow special register for this address wherever it is used.
    void* const start =
        __cvta_shared_to_generic(__shfl_sync(~0U, static_cast<unsigned>(__cvta_generic_to_shared(shared)), 0));
    kernel(GpuBlock{static_cast<int>(blockIdx.x)}, *static_cast<typename Kernel::Shared*>(start));
  } else {
    const auto thread = static_cast<int>(blockIdx.x * kBlockThreads + threadIdx.x);
    if (thread < kernel.threads) kernel(thread);
  }
}

template <class Kernel>
void start(const Kernel& kernel, const Abilities& gpu, cudaStream_t stream) {
  cudaLaunchAttribute early{.id = cudaLaunchAttributeProgrammaticStreamSerialization};
  early.val.programmaticStreamSerializationAllowed = 1;
  cudaLaunchConfig_t config{
      .blockDim = dim3(kBlockThreads), .stream = stream, .attrs = &early, .numAttrs = gpu.overlaps_launches ? 1U : 0U};
  if constexpr (Cooperative<Kernel>) {
    config.gridDim = dim3(kernel.blocks);
    config.dynamicSmemBytes = shared_bytes_of(kernel);
    if (config.dynamicSmemBytes > 48 << 10) {
      // Always the same number, since other threads launch this kernel too.
      check(cudaFuncSetAttribute(run<Kernel>, cudaFuncAttributeMaxDynamicSharedMemorySize, gpu.shared_bytes),
            "cudaFuncSetAttribute");
    }
  } else {
    config.gridDim = dim3((kernel.threads + kBlockThreads - 1) / kBlockThreads);
  }
  check(cudaLaunchKernelEx(&config, run<Kernel>, kernel), "cudaLaunchKernelEx");
}

}  // namespace

Abilities find_abilities(int index) {
  const auto attribute = [&](cudaDeviceAttr name) {
    int value = 0;
    check(cudaDeviceGetAttribute(&value, name, index), "cudaDeviceGetAttribute");
    return value;
  };
  // The kernels may have been built for an older architecture than the GPU's.
  cudaFuncAttributes built{};
  check(cudaFuncGetAttributes(&built, run<TransposeKernel>), "cudaFuncGetAttributes");
  const int major = attribute(cudaDevAttrComputeCapabilityMajor);
  const bool is_for_data_centers =
      major == 9 || major == 10 || (major == 8 && attribute(cudaDevAttrComputeCapabilityMinor) == 0);
  return {.multiprocessors = attribute(cudaDevAttrMultiProcessorCount),
          .shared_bytes = attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin),
          .has_tensor_cores = built.ptxVersion >= 80,
          .has_quick_tf32 = built.ptxVersion >= 80 && is_for_data_centers,
          // Graphs learnt to record that in CUDA 12.3.
          .overlaps_launches = built.ptxVersion >= 90 && CUDART_VERSION >= 12030};
}

void launch_kernel(const Launch& launch, const Abilities& gpu, cudaStream_t stream) {
  with_kernel(launch, [&](const auto& kernel) { start(kernel, gpu, stream); });
}

}  // namespace tercel::cuda
