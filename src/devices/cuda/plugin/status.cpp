#include "devices/cuda/plugin/status.h"

#include <string>

#include "tercel/error.h"

namespace tercel::cuda {

void check(cudaError_t status, std::string_view call) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Or the next launch would report it again.
  throw Error(status == cudaErrorMemoryAllocation ? ErrorCode::out_of_memory : ErrorCode::device,
              std::string(call) + " failed: " + cudaGetErrorString(status));
}

}  // namespace tercel::cuda
