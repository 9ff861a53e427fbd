#include "devices/cuda/cuda_device.h"

#include "devices/cuda/execution_context.h"
#include "devices/cuda/plan/plan.h"

namespace tercel::cuda {
namespace {

class CudaDevice final : public Device {
 public:
  CudaDevice(int index, const ModelOptions& options, std::unique_ptr<Device> host)
      : heap_(std::make_shared<Heap>(Gpu::open(index), options.gpu_memory_limit)),
        host_(std::move(host)),
        precision_(options.precision) {}

 private:
  int threads() const override { return host_->threads(); }

  std::unique_ptr<const Plan> compile(Graph graph, WeightStore& weights) const override {
    return make_plan(std::move(graph), {*heap_, *host_, precision_}, weights);
  }

  std::unique_ptr<ExecutionContext> make_context() const override {
    return cuda::make_context(heap_, host_->make_context());
  }

  Location location() const override { return heap_->gpu().location(); }
  Buffer allocate(size_t bytes) const override { return heap_->allocate_briefly(bytes); }
  GpuMemory gpu_memory() const override { return heap_->usage(); }
  void trim() const override { heap_->trim(); }

  std::shared_ptr<Heap> heap_;
  std::unique_ptr<Device> host_;
  Precision precision_;
};

}  // namespace

std::unique_ptr<Device> open_device(int index, const ModelOptions& options, std::unique_ptr<Device> host) {
  return std::make_unique<CudaDevice>(index, options, std::move(host));
}

}  // namespace tercel::cuda
