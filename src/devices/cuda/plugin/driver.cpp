#include <mutex>
#include <string>

#include "devices/cuda/plugin/current_gpu.h"
#include "devices/cuda/plugin/kernels.h"
#include "devices/cuda/plugin/libraries.h"
#include "devices/cuda/plugin/queue.h"
#include "devices/cuda/plugin/status.h"
#include "tercel/error.h"

namespace tercel::cuda {
namespace {

/// The GPU is current when it is made.
class CudaDriver final : public Driver {
 public:
  explicit CudaDriver(int index) : index_(index) {}

 private:
  const Abilities& abilities() const override { return abilities_; }

  void* allocate(Memory memory, std::size_t bytes) override {
    const CurrentGpu current(index_);
    void* data = nullptr;
    const cudaError_t status = memory == Memory::device ? cudaMalloc(&data, bytes) : cudaMallocHost(&data, bytes);
    if (status == cudaErrorMemoryAllocation) {
      cudaGetLastError();
      return nullptr;
    }
    check(status, memory == Memory::device ? "cudaMalloc" : "cudaMallocHost");
    return data;
  }

  void release(Memory memory, void* data) noexcept override {
    const CurrentGpu current(index_);
    const std::scoped_lock lock(capturing_);
    memory == Memory::device ? cudaFree(data) : cudaFreeHost(data);
  }

  std::unique_ptr<Queue> open_queue() override {
    const CurrentGpu current(index_);
    return open_cuda_queue(index_, abilities_, capturing_);
  }

  std::shared_ptr<const Routine> prepare(const Problem& problem) override {
    const CurrentGpu current(index_);
    const std::scoped_lock lock(preparing_);
    return libraries_.prepare(problem);
  }

  void with_current(FunctionRef<void()> body) override {
    const CurrentGpu current(index_);
    body();
  }

  void finish() override {
    const CurrentGpu current(index_);
    const std::scoped_lock lock(capturing_);
    check(cudaDeviceSynchronize(), "the work on the GPU");
  }

  int index_;
  Abilities abilities_ = find_abilities(index_);
  std::shared_mutex capturing_;  ///< Nothing may wait for the whole GPU while one of its streams records.
  std::mutex preparing_;
  Libraries libraries_{nullptr};
};

[[noreturn]] void refuse(const std::string& reason) { throw Error(ErrorCode::device, reason); }

std::string version_text(int version) {
  return std::to_string(version / 1000) + '.' + std::to_string(version % 1000 / 10);
}

void require_gpu(int index) {
  int supported = 0;
  check(cudaDriverGetVersion(&supported), "cudaDriverGetVersion");
  if (supported == 0) refuse("no NVIDIA driver is installed");
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorInsufficientDriver) {
    refuse("the NVIDIA driver supports CUDA " + version_text(supported) + ", but the plugin was built for " +
           version_text(CUDART_VERSION));
  }
  if (status == cudaErrorNoDevice) refuse("the NVIDIA driver finds no GPU");
  check(status, "cudaGetDeviceCount");
  if (index < 0 || index >= count) refuse("the last GPU is cuda:" + std::to_string(count - 1));
}

std::unique_ptr<Driver> open(int index) {
  require_gpu(index);
  check(cudaInitDevice(index, 0, 0), "cudaInitDevice");
  const CurrentGpu current(index);
  return std::make_unique<CudaDriver>(index);
}

}  // namespace
}  // namespace tercel::cuda

extern "C"
    [[gnu::visibility("default")]] const tercel::cuda::Plugin tercel_cuda_plugin{TERCEL_VERSION, tercel::cuda::open};
