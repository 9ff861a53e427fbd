#include "devices/cuda/plugin/queue.h"

#include <mutex>
#include <optional>

#include "base/failure.h"
#include "devices/cuda/plugin/current_gpu.h"
#include "devices/cuda/plugin/kernels.h"
#include "devices/cuda/plugin/libraries.h"
#include "devices/cuda/plugin/status.h"

namespace tercel::cuda {
namespace {

template <auto destroy>
struct Destroyer {
  void operator()(auto* handle) const { destroy(handle); }
};
using StreamHandle = std::unique_ptr<CUstream_st, Destroyer<cudaStreamDestroy>>;
using Event = std::unique_ptr<CUevent_st, Destroyer<cudaEventDestroy>>;
using CapturedGraph = std::unique_ptr<CUgraph_st, Destroyer<cudaGraphDestroy>>;

/// It does not block, or any use of the default stream, on any thread, would spoil a capture.
StreamHandle make_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "cudaStreamCreateWithFlags");
  return StreamHandle(stream);
}

Event make_event(unsigned flags) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, flags), "cudaEventCreateWithFlags");
  return Event(event);
}

struct CudaGraph final : Recording {
  CudaGraph(int gpu, cudaGraphExec_t instantiated) : index(gpu), executable(instantiated) {}
  CudaGraph(const CudaGraph&) = delete;
  CudaGraph& operator=(const CudaGraph&) = delete;
  ~CudaGraph() override {
    const CurrentGpu current(index);
    cudaGraphExecDestroy(executable);
  }

  int index;
  cudaGraphExec_t executable;
};

class CudaQueue final : public Queue {
 public:
  CudaQueue(int index, const Abilities& abilities, std::shared_mutex& capturing)
      : index_(index), abilities_(abilities), capturing_(capturing) {}
  CudaQueue(const CudaQueue&) = delete;
  CudaQueue& operator=(const CudaQueue&) = delete;

  /// Destroying the libraries' handles waits for the whole GPU.
  ~CudaQueue() override {
    const CurrentGpu current(index_);
    const std::scoped_lock lock(capturing_);
    libraries_.reset();
    for (Event* event : {&default_reached_, &start_, &end_}) event->reset();
    stream_.reset();
  }

 private:
  void* handle() const override { return stream_.get(); }

  void copy(void* to, const void* from, std::size_t bytes) override {
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_.get()), "cudaMemcpyAsync");
  }

  void zero(void* to, std::size_t bytes) override {
    check(cudaMemsetAsync(to, 0, bytes, stream_.get()), "cudaMemsetAsync");
  }

  void launch(const Launch& launch) override { launch_kernel(launch, abilities_, stream_.get()); }

  void call(const Routine& routine, const Arguments& arguments) override {
    if (!libraries_) libraries_.emplace(stream_.get());
    libraries_->call(routine, arguments);
  }

  void follow_default_stream() override {
    check(cudaEventRecord(default_reached_.get(), cudaStreamLegacy), "cudaEventRecord");
    check(cudaStreamWaitEvent(stream_.get(), default_reached_.get()), "cudaStreamWaitEvent");
  }

  void finish() override { check(cudaStreamSynchronize(stream_.get()), "the work on the GPU"); }

  // If `enqueue` failed for a reason of its own, it fails again when the caller queues the work directly.
  std::unique_ptr<Recording> record(FunctionRef<void()> enqueue) override {
    const std::shared_lock lock(capturing_);
    check(cudaStreamBeginCapture(stream_.get(), cudaStreamCaptureModeThreadLocal), "cudaStreamBeginCapture");
    const bool is_queued = !failure_of(enqueue);
    cudaGraph_t graph = nullptr;
    const bool is_captured = cudaStreamEndCapture(stream_.get(), &graph) == cudaSuccess;
    const CapturedGraph owner(graph);
    cudaGraphExec_t executable = nullptr;
    if (is_queued && is_captured && cudaGraphInstantiate(&executable, graph) == cudaSuccess) {
      return std::make_unique<CudaGraph>(index_, executable);
    }
    cudaGetLastError();
    return nullptr;
  }

  void replay(const Recording& recording) override {
    check(cudaGraphLaunch(static_cast<const CudaGraph&>(recording).executable, stream_.get()), "cudaGraphLaunch");
  }

  double time(FunctionRef<void()> enqueue) override {
    check(cudaEventRecord(start_.get(), stream_.get()), "cudaEventRecord");
    enqueue();
    check(cudaEventRecord(end_.get(), stream_.get()), "cudaEventRecord");
    finish();
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, start_.get(), end_.get()), "cudaEventElapsedTime");
    return milliseconds / 1e3;
  }

  int index_;
  Abilities abilities_;
  std::shared_mutex& capturing_;
  StreamHandle stream_ = make_stream();
  Event default_reached_ = make_event(cudaEventDisableTiming);
  Event start_ = make_event(cudaEventDefault);
  Event end_ = make_event(cudaEventDefault);
  std::optional<Libraries> libraries_;  ///< Made in a plan's first run, which is never recorded.
};

}  // namespace

std::unique_ptr<Queue> open_cuda_queue(int index, const Abilities& abilities, std::shared_mutex& capturing) {
  return std::make_unique<CudaQueue>(index, abilities, capturing);
}

}  // namespace tercel::cuda
