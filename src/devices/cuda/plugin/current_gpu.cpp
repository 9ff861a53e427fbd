// The runtime alone cannot undo `cudaSetDevice`. Going back to device 0 would create a context there, at the cost of
// hundreds of megabytes, and a context that the program made itself would not come back at all.

#include "devices/cuda/plugin/current_gpu.h"

#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>

namespace tercel::cuda {
namespace {

/// The plugin does not link to the driver, so that it can say when there is none. By now the runtime has found it.
template <class Function>
Function* from_driver(const char* name) {
  return reinterpret_cast<Function*>(dlsym(dlopen("libcuda.so.1", RTLD_LAZY), name));
}

}  // namespace

// A failure here shows in the next call, which lets destructors use this too.
CurrentGpu::CurrentGpu(int index) {
  static const auto get_context = from_driver<decltype(cuCtxGetCurrent)>("cuCtxGetCurrent");
  get_context(&before_);
  cudaSetDevice(index);
}

CurrentGpu::~CurrentGpu() {
  static const auto set_context = from_driver<decltype(cuCtxSetCurrent)>("cuCtxSetCurrent");
  set_context(before_);
}

}  // namespace tercel::cuda
