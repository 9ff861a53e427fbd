#pragma once

struct CUctx_st;

namespace tercel::cuda {

/// Makes a GPU the thread's current one for a while, and then gives the program its own context back, or none.
class CurrentGpu {
 public:
  explicit CurrentGpu(int index);
  CurrentGpu(const CurrentGpu&) = delete;
  CurrentGpu& operator=(const CurrentGpu&) = delete;
  ~CurrentGpu();

 private:
  CUctx_st* before_ = nullptr;
};

}  // namespace tercel::cuda
