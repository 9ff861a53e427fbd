#include "devices/reference/reference_device.h"

#include "base/elements.h"
#include "reference/reference.h"
#include "support/stopwatch.h"

namespace tercel {
namespace {

struct ReferencePlan final : Plan {
  std::vector<Value> outputs;
};

class ReferenceExecutionContext final : public ExecutionContext {
  void run(const Plan& plan, std::span<const Tensor> inputs, std::span<const Tensor> outputs,
           std::vector<StepProfile>* profile) override {
    const Stopwatch stopwatch;
    const std::vector<Value>& values = static_cast<const ReferencePlan&>(plan).outputs;
    const std::vector<Tensor> results = reference::evaluate(values, inputs);
    for (size_t index = 0; index < results.size(); ++index) convert_elements(results[index], outputs[index]);
    if (profile == nullptr) return;
    profile->push_back({.node = std::string(values.back().origin()),
                        .kernel = "whole graph",
                        .output = to_string(values.back()),
                        .seconds = stopwatch.seconds(),
                        .reference = true});
  }
};

class ReferenceDevice final : public Device {
  int threads() const override { return 1; }
  bool wants_rewrites() const override { return false; }

  std::unique_ptr<const Plan> compile(Graph graph, WeightStore& /*weights*/) const override {
    auto plan = std::make_unique<ReferencePlan>();
    for (const Graph::Id id : graph.outputs()) plan->outputs.push_back(graph[id]);
    return plan;
  }

  std::unique_ptr<ExecutionContext> make_context() const override {
    return std::make_unique<ReferenceExecutionContext>();
  }
};

}  // namespace

std::unique_ptr<Device> open_reference_device() { return std::make_unique<ReferenceDevice>(); }

}  // namespace tercel
