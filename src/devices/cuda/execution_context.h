#pragma once

#include <memory>

#include "devices/common/device.h"
#include "devices/cuda/heap.h"

namespace tercel::cuda {

/// Runs `GpuPlan`s on a CUDA stream of its own. `host` runs the steps that they leave to the CPU.
std::unique_ptr<ExecutionContext> make_context(std::shared_ptr<Heap> heap, std::unique_ptr<ExecutionContext> host);

}  // namespace tercel::cuda
