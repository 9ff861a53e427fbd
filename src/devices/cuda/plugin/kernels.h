#pragma once

#include <cuda_runtime_api.h>

#include "devices/cuda/driver.h"

namespace tercel::cuda {

void launch_kernel(const Launch& launch, cudaStream_t stream);

}  // namespace tercel::cuda
