#pragma once

#include <unistd.h>

#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "base/fork.h"
#include "base/memory_budget.h"
#include "devices/common/device.h"
#include "lowering/stage.h"

namespace tercel {

/// A stage, compiled for its guards.
struct CompiledStage {
  /// Where a result's tensor comes from. What the stage merely passes on or knew already is not copied.
  struct Source {
    enum class Kind { plan_output, plan_input, constant };
    Kind kind;
    size_t index;
  };
  struct Result {
    EdgeId edge;
    Bundle<Source> sources;
  };

  std::vector<PlanGuard> guards;
  std::vector<Result> results;
  std::vector<Tensor> constants;
  std::unique_ptr<const Plan> plan;  ///< Null if there is nothing to compute.
  std::vector<TensorType> plan_outputs;
  int end = 0;
  bool executes_end = false;
};

/// A model's compiled stages, the most recently used few for each place where a stage starts. Safe for threads.
class PlanCache {
 public:
  static constexpr size_t kPlansPerStage = 64;

  explicit PlanCache(const Device& device, size_t memory_limit = 0)
      : device_(device),
        memory_(memory_limit != 0 ? std::make_shared<MemoryBudget>(memory_limit) : MemoryBudget::of_process()) {}
  ~PlanCache();

  const Device& device() const { return device_; }

  /// What the plans and their runs draw on.
  MemoryBudget& memory() const { return *memory_; }

  /// The stage that starts at node `first` and suits the data on the graph's edges. Allocates only if it is new.
  std::shared_ptr<const CompiledStage> stage_for(const SourceGraph& graph, int first, std::span<const Datum> edges);

  /// Compiles the first stage ahead of the first run. If that is the whole graph, `when_whole` is called once it is
  /// lowered.
  void prepare(const SourceGraph& graph, std::span<const TensorType> input_types, FunctionRef<void()> when_whole);

  /// The elements of the constants on an edge, which the cache keeps.
  Datum constant(const SourceGraph& graph, EdgeId edge);

 private:
  using Place = std::pair<const SourceGraph*, int>;

  struct Compiler {
    std::mutex mutex;  // Held for long, so requests whose plans exist never wait for it.
    WeightStore weights;
    std::vector<Traced> room;  // For lowering.
  };

  Compiler& compiler();
  std::shared_ptr<const CompiledStage> find(const Place& place, std::span<const Datum> edges);
  std::shared_ptr<const CompiledStage> add(const Place& place, Stage stage, WeightStore& weights);

  const Device& device_;
  std::shared_ptr<MemoryBudget> memory_;

  ForkSafeMutex looking_up_;  // Guards the rest.
  std::unique_ptr<Compiler> compiler_ = std::make_unique<Compiler>();
  pid_t process_ = getpid();
  std::map<Place, std::vector<std::shared_ptr<const CompiledStage>>> stages_;  // Most recently used first.
  std::map<Place, Datum> constants_;
};

}  // namespace tercel
