#include "runtime/executor.h"

#include "base/elements.h"
#include "base/location.h"
#include "support/stopwatch.h"
#include "tercel/watch.h"

namespace tercel {
namespace {

/// Lets go of what nodes `first` to `last` were the last to read.
void release_spent(const SourceGraph& graph, int first, int last, std::span<Datum> edges) {
  for (int index = first; index < last; ++index) {
    for (const EdgeId edge : graph.nodes[index].inputs) {
      if (edge != kNoEdge && graph.last_reader[edge] == index) edges[edge] = {};
    }
  }
}

}  // namespace

void Executor::run(const SourceGraph& graph, std::span<Datum> edges, Placement place,
                   std::vector<StepProfile>* profile) {
  const RunControl& control = context_->control();
  control.stop_if_cancelled();  // A loop's body may have no nodes.
  Watch::poll();
  const int count = static_cast<int>(graph.nodes.size());
  for (int first = 0; first < count;) {
    const std::shared_ptr<const CompiledStage> stage = plans_.stage_for(graph, first, edges);
    run_stage(*stage, edges, place, profile);
    if (stage->executes_end) execute(graph, graph.nodes[stage->end], edges, profile);
    const int next = stage->end + (stage->executes_end ? 1 : 0);
    if (next < count) release_spent(graph, first, next, edges);
    first = next;
    control.stop_if_cancelled();
  }
  for (const EdgeId edge : graph.outputs) edges[edge] = datum_on(graph, edge, edges);
}

void Executor::run_stage(const CompiledStage& stage, std::span<Datum> edges, Placement place,
                         std::vector<StepProfile>* profile) {
  using Source = CompiledStage::Source;
  clear();
  for (const PlanGuard& guard : stage.guards) {
    for (const Tensor& tensor : items(edges[guard.edge])) plan_inputs_.push_back(tensor);
  }
  for (const CompiledStage::Result& result : stage.results) {
    edges[result.edge] = map_items(result.sources, [&](const Source& source) -> Tensor {
      if (source.kind == Source::Kind::plan_input) return plan_inputs_[source.index];
      if (source.kind == Source::Kind::constant) return stage.constants[source.index];
      const TensorType& type = stage.plan_outputs[source.index];
      const bool in_sequence = !std::holds_alternative<Source>(result.sources);
      return plan_outputs_.emplace_back(in_sequence ? Tensor(type.dtype, type.shape) : place(result.edge, type));
    });
  }
  if (stage.plan) context_->run(*stage.plan, plan_inputs_, plan_outputs_, profile);
  clear();
}

void Executor::clear() {
  plan_inputs_.clear();
  plan_outputs_.clear();
}

void Executor::execute(const SourceGraph& graph, const SourceNode& node, std::span<Datum> edges,
                       std::vector<StepProfile>* profile) {
  std::vector<Datum> inputs(node.inputs.size());
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (node.inputs[index] != kNoEdge) inputs[index] = datum_on(graph, node.inputs[index], edges);
  }

  const Stopwatch stopwatch;
  double seconds_in_subgraphs = 0;
  const auto run_timed = [&](const SourceGraph& subgraph, std::vector<Datum> arguments) {
    const Stopwatch inner;
    std::vector<Datum> results = run_subgraph(subgraph, std::move(arguments), profile);
    seconds_in_subgraphs += inner.seconds();
    return results;
  };
  const HostCall call{node, inputs, run_timed, context_->control().allowed_threads(plans_.device().threads())};
  const auto body = [&] {
    std::vector<Datum> outputs = call_in_place(call, inputs);
    for (size_t index = 0; index < node.outputs.size(); ++index) {
      if (node.outputs[index] == kNoEdge) continue;
      require(index < outputs.size(), "the operator has no output {}", index);
      edges[node.outputs[index]] = std::move(outputs[index]);
    }
  };
  with_context(body, "node '{}' ({})", node.name, node.op);
  if (profile != nullptr) {
    profile->push_back({.node = node.name,
                        .kernel = node.op,
                        .seconds = stopwatch.seconds() - seconds_in_subgraphs,
                        .reference = node.own_meaning == nullptr,
                        .on_host = !is_host(device().location()) && !node.meaning->runs_on_gpu});
  }
}

std::vector<Datum> Executor::call_in_place(HostCall call, std::span<Datum> inputs) {
  const SourceOperator& meaning = *call.node.meaning;
  if (is_host(device().location())) return meaning.execute(call);
  if (!meaning.runs_on_gpu) {
    for (Datum& input : inputs) input = map_items(input, [](const Tensor& tensor) { return tensor.to({}); });
    return meaning.execute(call);
  }
  const std::vector<Datum> originals(inputs.begin(), inputs.end());  // Their uploads read them later.
  std::vector<Datum> outputs;
  context_->lend([&](GpuAccess& gpu) {
    const auto upload = [&](const Tensor& tensor) {
      if (!is_host(tensor.buffer().location())) return tensor;
      Tensor copy(tensor.dtype(), tensor.shape(), gpu.allocate(tensor.byte_size()));
      gpu.copy(copy.data(), tensor.data(), tensor.byte_size());
      return copy;
    };
    for (Datum& input : inputs) input = map_items(input, upload);
    call.gpu = &gpu;
    outputs = meaning.execute(call);
  });
  return outputs;
}

void Executor::copy(const Tensor& from, const Tensor& to) {
  if (is_host(from.buffer().location()) && is_host(to.buffer().location())) return convert_elements(from, to);
  context_->lend([&](GpuAccess& gpu) { gpu.copy(to.data(), from.data(), from.byte_size()); });
}

std::vector<Datum> Executor::run_subgraph(const SourceGraph& graph, std::vector<Datum> arguments,
                                          std::vector<StepProfile>* profile) {
  require(arguments.size() == graph.inputs.size(), "a subgraph takes {} inputs, but is given {}", graph.inputs.size(),
          arguments.size());
  std::vector<Datum> edges(graph.constants.size());
  for (size_t index = 0; index < arguments.size(); ++index) edges[graph.inputs[index]] = std::move(arguments[index]);
  run(graph, edges, [](EdgeId, const TensorType& type) { return Tensor(type.dtype, type.shape); }, profile);
  std::vector<Datum> results;
  results.reserve(graph.outputs.size());
  for (const EdgeId edge : graph.outputs) results.push_back(edges[edge]);
  return results;
}

Datum Executor::datum_on(const SourceGraph& graph, EdgeId edge, std::span<const Datum> edges) {
  const bool is_constant = edges[edge].index() == 0 && graph.constants[edge].index() != 0;
  return is_constant ? plans_.constant(graph, edge) : edges[edge];
}

}  // namespace tercel
