#pragma once

#include <cuda_runtime_api.h>

#include <memory>

#include "devices/cuda/driver.h"

struct cudnnContext;
struct cublasLtContext;

namespace tercel::cuda {

/// The handles of cuDNN and cuBLASLt for one stream. One thread uses them at a time, with their GPU current.
class Libraries {
 public:
  explicit Libraries(cudaStream_t stream);

  /// Null if the library has no way.
  std::shared_ptr<const Routine> prepare(const Problem& problem);

  /// The routine may be from any `Libraries` of the same GPU.
  void call(const Routine& routine, const Arguments& arguments);

 private:
  cudaStream_t stream_;
  std::shared_ptr<cudnnContext> cudnn_;
  std::shared_ptr<cublasLtContext> cublas_;
};

}  // namespace tercel::cuda
