#pragma once

#include <memory>
#include <vector>

#include "runtime/plan_cache.h"

namespace tercel {

/// Walks source graphs stage by stage for one request: finds each stage's plan, runs it, and runs the nodes in between.
class Executor {
 public:
  /// Chooses the memory for a tensor that a plan is about to write to an edge.
  using Placement = FunctionRef<Tensor(EdgeId, const TensorType&)>;

  Executor(PlanCache& plans, std::unique_ptr<ExecutionContext> context) : plans_(plans), context_(std::move(context)) {}

  /// `edges` comes with the graph's inputs and leaves with its outputs. Steps are added to `profile` if it is given.
  void run(const SourceGraph& graph, std::span<Datum> edges, Placement place, std::vector<StepProfile>* profile);

  /// Lets go of the tensors of a run that failed.
  void clear();

  const Device& device() const { return plans_.device(); }
  MemoryBudget& memory() const { return plans_.memory(); }
  void* stream() const { return context_->handle(); }

  /// Between tensors of one type, each on the host or on the device.
  void copy(const Tensor& from, const Tensor& to);

 private:
  void run_stage(const CompiledStage& stage, std::span<Datum> edges, Placement place,
                 std::vector<StepProfile>* profile);
  void execute(const SourceGraph& graph, const SourceNode& node, std::span<Datum> edges,
               std::vector<StepProfile>* profile);
  /// Gives the node its inputs where it can read them.
  std::vector<Datum> call_in_place(HostCall call, std::span<Datum> inputs);
  std::vector<Datum> run_subgraph(const SourceGraph& graph, std::vector<Datum> arguments,
                                  std::vector<StepProfile>* profile);

  /// What has arrived on an edge, or else its constant.
  Datum datum_on(const SourceGraph& graph, EdgeId edge, std::span<const Datum> edges);

  PlanCache& plans_;
  std::unique_ptr<ExecutionContext> context_;
  // Members, so that a repeated run finds their capacity.
  std::vector<Tensor> plan_inputs_;
  std::vector<Tensor> plan_outputs_;
};

}  // namespace tercel
