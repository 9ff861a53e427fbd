#pragma once

// All that a layer hands to a driver: launches of our kernels, and problems for cuDNN and cuBLASLt.

#include <variant>

#include "devices/cuda/kernels/frames.h"
#include "devices/cuda/kernels/indexing.h"
#include "devices/cuda/kernels/lines.h"
#include "devices/cuda/kernels/problem.h"
#include "devices/cuda/kernels/transpose.h"
#include "devices/cuda/kernels/windows.h"

namespace tercel::cuda {

/// Whether a kernel works in blocks and phases, as indices.h describes.
template <class Kernel>
concept Cooperative = requires { typename Kernel::Shared; };

struct Launch {
  std::variant<MapKernel, IntegerKernel, TransposeKernel, WindowKernel, ReduceKernel, RescaleKernel, AccumulateKernel,
               RankKernel, GatherKernel, BlendKernel, ResampleKernel, FrameKernel>
      kernel;
};
static_assert(sizeof(Launch) <= 4096, "a kernel's parameters have to fit in 4 KB");

}  // namespace tercel::cuda
