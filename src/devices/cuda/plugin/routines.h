#pragma once

#include <cublasLt.h>
#include <cudnn_graph.h>

#include <memory>

#include "devices/cuda/driver.h"
#include "devices/cuda/kernels/problem.h"

namespace tercel::cuda {

struct Handles {
  cudaStream_t stream;
  cudnnHandle_t cudnn;  ///< Set to that stream.
  cublasLtHandle_t cublas;
};

class LibraryRoutine : public Routine {
 public:
  virtual void call(const Handles& handles, const Arguments& arguments) const = 0;
};

// convolution.cpp

std::shared_ptr<cudnnContext> open_cudnn(cudaStream_t stream);
std::shared_ptr<const Routine> prepare_convolution(cudnnHandle_t handle, const Problem& problem);

// product.cpp

std::shared_ptr<cublasLtContext> open_cublas();
std::shared_ptr<const Routine> prepare_product(cublasLtHandle_t handle, const Problem& problem);

}  // namespace tercel::cuda
