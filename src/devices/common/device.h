#pragma once

// The seam between the runtime and a kind of processor. To add one, implement these three classes under devices/ and
// name it in runtime/devices.cpp.

#include <memory>
#include <span>
#include <vector>

#include "base/gpu_access.h"
#include "devices/common/run_control.h"
#include "devices/common/weight_store.h"
#include "graph/graph.h"
#include "tercel/request.h"

namespace tercel {

/// A compiled graph. It is immutable, so all of a model's requests share it.
class Plan {
 public:
  virtual ~Plan() = default;
};

/// One request's place on a device: its working memory and its order of work.
class ExecutionContext {
 public:
  virtual ~ExecutionContext() = default;

  /// Runs a plan of this context's device. The tensors are dense and have the graph's types, and each lies on the host
  /// or on the device. If `profile` is given, the plan's steps are timed and added to it.
  virtual void run(const Plan& plan, std::span<const Tensor> inputs, std::span<const Tensor> outputs,
                   std::vector<StepProfile>* profile) = 0;

  /// Lets `body` queue work on the GPU, and waits for that work.
  virtual void lend(FunctionRef<void(GpuAccess&)> /*body*/) { fail(ErrorCode::device, "the device is not a GPU"); }

  /// The `cudaStream_t`, if there is one.
  virtual void* handle() const { return nullptr; }

  RunControl& control() { return control_; }

 private:
  RunControl control_;
};

/// A device as one model has opened it.
class Device {
 public:
  virtual ~Device() = default;

  /// The most host threads that a run uses.
  virtual int threads() const = 0;

  /// Whether the runtime should apply the common rewrites before `compile`.
  virtual bool wants_rewrites() const { return true; }

  /// Whatever the plan derives from constants goes through `weights`. A model compiles one graph at a time.
  virtual std::unique_ptr<const Plan> compile(Graph graph, WeightStore& weights) const = 0;

  virtual std::unique_ptr<ExecutionContext> make_context() const = 0;

  /// Where the device's own memory is.
  virtual Location location() const { return {}; }

  /// Memory there, for a result.
  virtual Buffer allocate(size_t bytes) const { return Buffer::allocate(bytes); }

  virtual GpuMemory gpu_memory() const { return {}; }

  /// Frees memory that is only kept for reuse.
  virtual void trim() const {}
};

}  // namespace tercel
