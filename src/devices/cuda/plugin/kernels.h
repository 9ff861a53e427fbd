#pragma once

#include <cuda_runtime_api.h>

#include "devices/cuda/driver.h"

namespace tercel::cuda {

/// The GPU must be current.
Abilities find_abilities(int index);

void launch_kernel(const Launch& launch, const Abilities& gpu, cudaStream_t stream);

}  // namespace tercel::cuda
