#pragma once

// All that a layer hands to a driver: launches of our kernels, and problems for cuDNN and cuBLASLt.

#include <variant>

#include "devices/cuda/kernels/attention.h"
#include "devices/cuda/kernels/convolution.h"
#include "devices/cuda/kernels/frames.h"
#include "devices/cuda/kernels/indexing.h"
#include "devices/cuda/kernels/lines.h"
#include "devices/cuda/kernels/problem.h"
#include "devices/cuda/kernels/short_rows.h"
#include "devices/cuda/kernels/square_windows.h"
#include "devices/cuda/kernels/transpose.h"
#include "devices/cuda/kernels/windows.h"

namespace tercel::cuda {

/// Whether a kernel works in blocks and phases, as indices.h describes.
template <class Kernel>
concept Cooperative = requires { typename Kernel::Shared; };

struct Launch {
  std::variant<MapKernel, IntegerKernel, TransposeKernel, WindowKernel, ReduceKernel, RescaleKernel, AccumulateKernel,
               RankKernel, GatherKernel, BlendKernel, ResampleKernel, FrameKernel, FixedMapKernel, SquareWindowKernel,
               ShortRowKernel, ConvKernel, AttentionKernel>
      kernel;
};
static_assert(sizeof(Launch) <= 4096, "a kernel's parameters have to fit in 4 KB");

/// Calls `run` with the kernel that has the launch's body.
void with_kernel(const Launch& launch, const auto& run) {
  std::visit(
      [&](const auto& kernel) {
        if constexpr (requires { kernel.specialize(run); }) {
          kernel.specialize(run);
        } else {
          run(kernel);
        }
      },
      launch.kernel);
}

/// Some kernels use only the start of their `Shared`.
template <Cooperative Kernel>
std::size_t shared_bytes_of(const Kernel& kernel) {
  if constexpr (requires { kernel.shared_bytes; }) {
    return kernel.shared_bytes;
  } else {
    return sizeof(typename Kernel::Shared);
  }
}

}  // namespace tercel::cuda
