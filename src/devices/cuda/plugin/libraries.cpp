#include "devices/cuda/plugin/libraries.h"

#include "devices/cuda/plugin/routines.h"

namespace tercel::cuda {

Libraries::Libraries(cudaStream_t stream) : stream_(stream), cudnn_(open_cudnn(stream)), cublas_(open_cublas()) {}

std::shared_ptr<const Routine> Libraries::prepare(const Problem& problem) {
  return std::holds_alternative<Product>(problem.core) ? prepare_product(cublas_.get(), problem)
                                                       : prepare_convolution(cudnn_.get(), problem);
}

void Libraries::call(const Routine& routine, const Arguments& arguments) {
  static_cast<const LibraryRoutine&>(routine).call({stream_, cudnn_.get(), cublas_.get()}, arguments);
}

}  // namespace tercel::cuda
