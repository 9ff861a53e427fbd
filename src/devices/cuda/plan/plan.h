#pragma once

#include <memory>
#include <set>
#include <variant>
#include <vector>

#include "devices/common/arena.h"
#include "devices/common/device.h"
#include "devices/cuda/heap.h"
#include "devices/cuda/layers/layer.h"

namespace tercel::cuda {

inline constexpr BufferId kNoSlot = -1;

struct PlanStep {
  struct OnGpu {
    std::unique_ptr<const Layer> layer;
    BufferId scratch = kNoSlot;
    int fault = -1;  ///< Its number among the plan's.
  };
  /// The CPU device's plan for one value.
  struct OnHost {
    std::unique_ptr<const Plan> plan;
  };
  struct Copy {};
  struct Place {
    BufferId slot;
    TensorType type;
  };

  std::variant<Copy, OnGpu, OnHost, Custom> work;
  std::vector<Place> operands;
  Place result;
  StepProfile description;
};

struct GpuPlan final : Plan {
  /// Steps `first` up to `last`. They can be recorded if they are kernels whose addresses are the same in every run,
  /// which leaves out those that touch an input or an output. So the caller's tensors may move, and need no copy.
  struct Segment {
    size_t first;
    size_t last;
    bool is_recordable;
  };

  size_t fault_bytes() const { return faults.size() * sizeof(std::int32_t); }

  std::vector<BufferSlot> slots;
  std::set<size_t> frame_inputs;  ///< The numbers of the inputs that are blocks of `FrameJob`s.
  std::vector<Tensor> constants;
  std::vector<PlanStep> steps;
  std::vector<Segment> segments;
  size_t arena_bytes = 0;

  /// The message for each of the fault words, with which the arena starts.
  std::vector<std::string> faults;

  /// Execution contexts keep their recordings under this, and see by it that the plan is gone.
  std::shared_ptr<const void> identity = std::make_shared<char>();
};

/// What a plan is made for.
struct Target {
  Heap& heap;
  const Device& host;  ///< Computes what the GPU cannot.
  Precision precision;
};

std::unique_ptr<const GpuPlan> make_plan(Graph graph, const Target& target, WeightStore& weights);

}  // namespace tercel::cuda
