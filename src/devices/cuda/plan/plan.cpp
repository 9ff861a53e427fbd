#include "devices/cuda/plan/plan.h"

#include <algorithm>
#include <set>

#include "devices/cuda/plan/half.h"
#include "devices/cuda/plan/layouts.h"
#include "devices/cuda/plan/quantization.h"
#include "graph/build.h"
#include "reference/reference.h"

namespace tercel::cuda {
namespace {

bool is_alias(const Value& value) { return !value.is_constant() && (value.as<Reshape>() || value.as<Bitcast>()); }

bool is_computed(const Value& value) {
  return !value.is_constant() && !value.as<Input>() && !is_alias(value) && value.elements() > 0;
}

/// Goes from the outputs back, and makes a step for each value that a later step has asked for.
class Scheduler final : LayerSite {
 public:
  Scheduler(const Graph& graph, const Target& target, WeightStore& weights, GpuPlan& plan)
      : graph_(graph), target_(target), weights_(weights), plan_(plan), slot_of_(graph.size(), kNoSlot) {}

  /// Gives up at a value that a library turns down, and adds it to `refused`. Those go to the CPU.
  bool run(std::set<Graph::Id>& refused) && {
    const Fusion& fusion = fusion_.emplace(graph_, [&](Graph::Id id) {
      const bool may_be_layer = is_computed(graph_[id]) && !graph_[id].as<Custom>() && !refused.contains(id);
      return may_be_layer ? role_of(graph_[id]) : Fusion::Role::none;
    });
    for (size_t index = 0; index < graph_.outputs().size(); ++index) deliver(index);
    for (Graph::Id id = graph_.size() - 1; id >= 0; --id) {
      if (slot_of_[id] == kNoSlot || !is_computed(graph_[id])) continue;
      const Fusion::Group* group = fusion.group_of(id);
      if (!with_context([&] { return compute(id, group); }, "node '{}'", graph_[id].origin())) {
        refused.insert(group->head);
        return false;
      }
    }
    std::ranges::reverse(plan_.steps);
    return true;
  }

 private:
  /// A value is computed straight into the first output that wants it.
  void deliver(size_t index) {
    const Graph::Id id = graph_.outputs()[index];
    const Value& value = graph_[id];
    if (value.elements() == 0) return;
    const BufferId output = add_slot({BufferSlot::Kind::output, index, value.type().byte_size()});
    const Graph::Id source = behind_aliases(id);
    if (is_computed(graph_[source]) && slot_of_[source] == kNoSlot) {
      slot_of_[source] = output;
      return;
    }
    begin_step(value, output, "copy");
    read(id);
  }

  bool compute(Graph::Id id, const Fusion::Group* group) {
    const Value& value = graph_[id];
    PlanStep& step = begin_step(value, slot_of_[id], name_of(value.op()));
    if (group != nullptr) return add_layer(step, *group);
    if (const auto* custom = value.as<Custom>(); custom != nullptr && custom->runs_on_gpu) {
      for (const Graph::Id operand : graph_.operands(id)) read(operand);
      step.work = *custom;
    } else {
      add_host_work(step, id);
    }
    return true;
  }

  PlanStep& begin_step(const Value& value, BufferId result, std::string_view kernel) {
    return plan_.steps.emplace_back(
        PlanStep{.result = {result, value.type()},
                 .description = {
                     .node = std::string(value.origin()), .kernel = std::string(kernel), .output = to_string(value)}});
  }

  bool add_layer(PlanStep& step, const Fusion::Group& group) {
    group_ = &group;
    PlanStep::OnGpu work{make_layer(*this)};
    if (work.layer == nullptr) return false;
    Layer::Traits traits = work.layer->traits();
    if (group.head >= 0) step.description.node = graph_[group.head].origin();
    step.description.kernel = std::move(traits.kernel);
    step.description.flops = traits.flops;
    if (traits.scratch_bytes > 0) work.scratch = add_slot({BufferSlot::Kind::arena, 0, traits.scratch_bytes});
    if (!traits.fault.empty()) {
      work.fault = static_cast<int>(plan_.faults.size());
      plan_.faults.push_back(fmt::format("node '{}': {}", step.description.node, traits.fault));
    }
    if (group.head >= 0 && graph_[group.head].as<ReadFrames>()) {
      const BufferSlot jobs = plan_.slots[slot_for(graph_.operands(group.head)[0])];
      if (jobs.kind == BufferSlot::Kind::input) plan_.frame_inputs.insert(jobs.place);
    }
    step.work = std::move(work);
    return true;
  }

  /// Constants stay with the CPU's plan, which may want to pack them.
  void add_host_work(PlanStep& step, Graph::Id id) {
    // Its frames may lie on the GPU, where the CPU cannot follow the jobs' addresses.
    if (graph_[id].as<ReadFrames>()) fail(ErrorCode::unsupported, "a batch of {} is too large for the GPU", graph_[id]);
    std::vector<Value> operands;
    for (const Graph::Id operand : graph_.operands(id)) {
      const Value& value = graph_[operand];
      operands.push_back(value.is_constant() ? value : input(read(operand), value.type()));
    }
    const Value alone(graph_[id].op(), operands);
    alone.attribute_to(graph_[id].origin());
    step.work = PlanStep::OnHost{target_.host.compile(Graph({&alone, 1}), weights_)};
    step.description.on_host = true;
  }

  const Graph& graph() const override { return graph_; }
  const Fusion::Group& group() const override { return *group_; }
  Driver& driver() const override { return target_.heap.gpu().driver(); }
  bool allows_tf32() const override { return target_.precision != Precision::f32; }

  bool can_be_stored(Graph::Id id) const override {
    const Fusion::Group* group = fusion_->group_of(id);
    return group == nullptr || group->result() == id;
  }

  int read(Graph::Id id) override { return add_operand(slot_for(id), graph_[id]); }
  int read(const Value& constant) override { return add_operand(upload(constant), constant); }

  int add_operand(BufferId slot, const Value& value) {
    std::vector<PlanStep::Place>& operands = plan_.steps.back().operands;
    operands.push_back({slot, value.type()});
    return static_cast<int>(operands.size()) - 1;
  }

  Graph::Id behind_aliases(Graph::Id id) const {
    while (is_alias(graph_[id])) id = graph_.operands(id)[0];
    return id;
  }

  BufferId slot_for(Graph::Id id) {
    id = behind_aliases(id);
    const Value& value = graph_[id];
    BufferId& slot = slot_of_[id];
    if (slot != kNoSlot) return slot;
    if (value.is_constant()) return slot = upload(value);
    const size_t bytes = value.type().byte_size();
    const auto* leaf = value.as<Input>();
    return slot = add_slot(leaf ? BufferSlot{BufferSlot::Kind::input, static_cast<size_t>(leaf->index), bytes}
                                : BufferSlot{BufferSlot::Kind::arena, 0, bytes});
  }

  BufferId upload(const Value& constant) {
    const auto make = [&] {
      const Tensor elements = reference::evaluate(constant);
      Tensor copy(elements.dtype(), elements.shape(), target_.heap.allocate(elements.byte_size()));
      target_.heap.gpu().copy(copy.data(), elements.data(), elements.byte_size());
      return copy;
    };
    plan_.constants.push_back(weights_.get(Fingerprint::of(constant.fingerprint(), Location::Kind::cuda), make));
    return add_slot({BufferSlot::Kind::constant, plan_.constants.size() - 1, constant.type().byte_size()});
  }

  BufferId add_slot(const BufferSlot& slot) {
    plan_.slots.push_back(slot);
    return static_cast<BufferId>(plan_.slots.size()) - 1;
  }

  const Graph& graph_;
  const Target& target_;
  WeightStore& weights_;
  GpuPlan& plan_;
  std::vector<BufferId> slot_of_;
  std::optional<Fusion> fusion_;
  const Fusion::Group* group_ = nullptr;  ///< Of the layer that is being made.
};

/// Those with bytes that a step reads or writes.
std::vector<BufferId> slots_of(const PlanStep& step, const GpuPlan& plan) {
  std::vector<BufferId> slots{step.result.slot};
  for (const PlanStep::Place& operand : step.operands) slots.push_back(operand.slot);
  if (const auto* work = std::get_if<PlanStep::OnGpu>(&step.work)) slots.push_back(work->scratch);
  std::erase_if(slots, [&](BufferId slot) { return slot == kNoSlot || plan.slots[slot].bytes == 0; });
  return slots;
}

std::vector<StepBuffers> buffers_of(const GpuPlan& plan) {
  std::vector<StepBuffers> all;
  all.reserve(plan.steps.size());
  for (const PlanStep& step : plan.steps) all.push_back({.used = slots_of(step, plan)});
  return all;
}

/// A few of our own kernels are queued as quickly as a graph, and then overlap with those before and after them.
bool is_worth_recording(const GpuPlan& plan, const GpuPlan::Segment& segment) {
  constexpr int kFewLaunches = 3;
  int launches = 0;
  for (size_t step = segment.first; step < segment.last && launches <= kFewLaunches; ++step) {
    const Layer::Traits traits = std::get<PlanStep::OnGpu>(plan.steps[step].work).layer->traits();
    if (traits.calls_library) return true;
    launches += traits.launches;
  }
  return launches > kFewLaunches;
}

void cut_into_segments(GpuPlan& plan) {
  const auto moves = [&](BufferId slot) {
    return plan.slots[slot].kind == BufferSlot::Kind::input || plan.slots[slot].kind == BufferSlot::Kind::output;
  };
  for (size_t index = 0; index < plan.steps.size(); ++index) {
    const PlanStep& step = plan.steps[index];
    const bool is_recordable =
        std::holds_alternative<PlanStep::OnGpu>(step.work) && std::ranges::none_of(slots_of(step, plan), moves);
    if (is_recordable && !plan.segments.empty() && plan.segments.back().is_recordable) {
      ++plan.segments.back().last;
    } else {
      plan.segments.push_back({index, index + 1, is_recordable});
    }
  }
  for (GpuPlan::Segment& segment : plan.segments)
    segment.is_recordable = segment.is_recordable && is_worth_recording(plan, segment);
}

}  // namespace

std::unique_ptr<const GpuPlan> make_plan(Graph graph, const Target& target, WeightStore& weights) {
  graph = expand_quantization(std::move(graph));
  graph = patches_as_products(std::move(graph));
  if (target.precision == Precision::f16) graph = in_half_precision(std::move(graph));
  graph = fuse_across_layouts(legalize(std::move(graph)));
  auto plan = std::make_unique<GpuPlan>();
  std::set<Graph::Id> refused;
  while (!Scheduler(graph, target, weights, *plan).run(refused)) *plan = {};
  plan->arena_bytes = lay_out_arena(buffers_of(*plan), plan->slots, kAlignment, plan->fault_bytes());
  cut_into_segments(*plan);
  return plan;
}

}  // namespace tercel::cuda
