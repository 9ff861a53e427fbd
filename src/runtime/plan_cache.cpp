#include "runtime/plan_cache.h"

#include <algorithm>
#include <tuple>

#include "passes/optimize.h"

namespace tercel {
namespace {

CompiledStage compile(Stage stage, const Device& device, WeightStore& weights) {
  using Source = CompiledStage::Source;
  CompiledStage compiled{.guards = std::move(stage.guards), .end = stage.end, .executes_end = stage.executes_end};
  std::vector<Value> computed;
  const auto source_of = [&](const Value& value) -> Source {
    if (const auto* passed_on = value.as<Input>())
      return {Source::Kind::plan_input, static_cast<size_t>(passed_on->index)};
    if (value.is_constant()) {
      compiled.constants.push_back(weights.get(value));
      return {Source::Kind::constant, compiled.constants.size() - 1};
    }
    computed.push_back(value);
    compiled.plan_outputs.push_back(value.type());
    return {Source::Kind::plan_output, computed.size() - 1};
  };
  for (size_t index = 0; index < stage.results.size(); ++index)
    compiled.results.push_back({stage.results[index], map_items(stage.values[index], source_of)});
  if (computed.empty()) return compiled;

  // Each form of the graph is dropped as soon as the next exists, which then reuses its memory while that is in the
  // cache.
  Graph graph(std::exchange(computed, {}));
  stage.values.clear();
  if (device.wants_rewrites()) graph = optimize(std::move(graph));
  compiled.plan = device.compile(std::move(graph), weights);
  return compiled;
}

}  // namespace

PlanCache::~PlanCache() { compiler(); }  // One that `fork` cut off is in no state to be freed.

std::shared_ptr<const CompiledStage> PlanCache::stage_for(const SourceGraph& graph, int first,
                                                          std::span<const Datum> edges) {
  const Place place{&graph, first};
  if (auto known = find(place, edges)) return known;
  auto& [mutex, weights, room] = compiler();
  const std::scoped_lock lock(mutex);
  if (auto made_meanwhile = find(place, edges)) return made_meanwhile;
  return add(place, lower_stage(graph, first, edges, room), weights);
}

void PlanCache::prepare(const SourceGraph& graph, std::span<const TensorType> input_types,
                        FunctionRef<void()> when_whole) {
  auto& [mutex, weights, room] = compiler();
  const std::scoped_lock lock(mutex);
  Stage stage = lower_stage(graph, input_types);
  if (stage.end == std::ssize(graph.nodes)) when_whole();
  // A stage that stopped for want of data will get further once a run brings some.
  if (stage.end == std::ssize(graph.nodes) || stage.executes_end) add({&graph, 0}, std::move(stage), weights);
}

Datum PlanCache::constant(const SourceGraph& graph, EdgeId edge) {
  const Place place{&graph, edge};
  {
    const std::scoped_lock lock(looking_up_);
    if (const auto known = constants_.find(place); known != constants_.end()) return known->second;
  }
  Compiler& current = compiler();
  const std::scoped_lock compiling(current.mutex);
  const Datum datum = map_items(graph.constants[edge], [&](const Value& value) { return current.weights.get(value); });
  const std::scoped_lock lock(looking_up_);
  return constants_[place] = datum;
}

/// `fork` cannot wait for a compilation, since a shape rule in it may need the forking thread's GIL. So a child that
/// finds one cut off abandons its half-packed weights. Finished plans hold their own.
PlanCache::Compiler& PlanCache::compiler() {
  const std::scoped_lock lock(looking_up_);
  const bool has_forked = std::exchange(process_, getpid()) != getpid();
  if (has_forked && !std::unique_lock(compiler_->mutex, std::try_to_lock)) {
    std::ignore = std::exchange(compiler_, std::make_unique<Compiler>()).release();
  }
  return *compiler_;
}

std::shared_ptr<const CompiledStage> PlanCache::find(const Place& place, std::span<const Datum> edges) {
  const std::scoped_lock lock(looking_up_);
  auto& stages = stages_[place];
  const auto found = std::ranges::find_if(stages, [&](const auto& stage) {
    return std::ranges::all_of(stage->guards,
                               [&](const PlanGuard& guard) { return guard.holds_for(edges[guard.edge]); });
  });
  if (found == stages.end()) return nullptr;
  std::rotate(stages.begin(), found, found + 1);
  return stages.front();
}

std::shared_ptr<const CompiledStage> PlanCache::add(const Place& place, Stage stage, WeightStore& weights) {
  std::shared_ptr<const CompiledStage> compiled;
  try {
    compiled = std::make_shared<const CompiledStage>(compile(std::move(stage), device_, weights));
  } catch (...) {
    weights.abandon();
    throw;
  }
  weights.settle();
  const std::scoped_lock lock(looking_up_);
  auto& stages = stages_[place];
  if (stages.size() == kPlansPerStage) stages.pop_back();
  stages.insert(stages.begin(), compiled);
  return compiled;
}

}  // namespace tercel
