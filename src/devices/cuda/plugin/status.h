#pragma once

#include <cuda_runtime_api.h>

#include <string_view>

namespace tercel::cuda {

/// Throws an `Error` that names `call`, unless it succeeded.
void check(cudaError_t status, std::string_view call);

}  // namespace tercel::cuda
