#include "devices/cpu/cpu_device.h"

#include <algorithm>
#include <limits>
#include <optional>

#include "base/float_mode.h"
#include "base/memory_budget.h"
#include "base/processor.h"
#include "devices/cpu/plan/chain.h"
#include "devices/cpu/plan/legalize.h"
#include "devices/cpu/thread_policy.h"
#include "support/stopwatch.h"
#include "tercel/watch.h"

namespace tercel::cpu {
namespace {

struct CpuPlan final : Plan {
  std::vector<BufferSlot> buffers;
  std::vector<Tensor> constants;
  std::vector<std::unique_ptr<Step>> steps;
  size_t arena_bytes = 0;
  int64_t scratch_floats = 0;  ///< For each thread.
  int64_t images = 1;          ///< In the batch.
  int threads = 1;
  double seconds = 0;  ///< A rough estimate for one thread.
};

/// Waking a thread takes about as long as this much work.
constexpr double kWorthWaking = 100'000;

constexpr double kProductsInASecond = 45e9;
constexpr int64_t kCacheLine = 64;

double cost_of(const Schedule& work) {
  double cost = 0;
  for (const Schedule::Item& item : work.items) {
    const auto* placed = std::get_if<PlacedLayer>(&item);
    cost += placed != nullptr ? placed->cost() : std::get<std::unique_ptr<Step>>(item)->cost();
  }
  return cost;
}

std::vector<StepBuffers> buffers_of(std::span<const std::unique_ptr<Step>> steps) {
  std::vector<StepBuffers> all;
  all.reserve(steps.size());
  for (const std::unique_ptr<Step>& step : steps) all.push_back({step->buffers(), step->spent_buffers()});
  return all;
}

double seconds_now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

class CpuExecutionContext final : public ExecutionContext {
 public:
  /// Without `policy`, runs take all of their plan's threads.
  explicit CpuExecutionContext(ThreadPolicy* policy) : policy_(policy) {}

 private:
  void run(const Plan& given, std::span<const Tensor> inputs, std::span<const Tensor> outputs,
           std::vector<StepProfile>* profile) override {
    const auto& plan = static_cast<const CpuPlan&>(given);
    reserve(plan.arena_bytes + plan.threads * plan.scratch_floats * sizeof(float));
    addresses_.clear();
    for (const BufferSlot& slot : plan.buffers) {
      using enum BufferSlot::Kind;
      const std::span<const Tensor> tensors = slot.kind == input    ? inputs
                                              : slot.kind == output ? outputs
                                                                    : plan.constants;
      addresses_.push_back(slot.kind == arena ? memory_.data() + slot.place : tensors[slot.place].data());
    }

    outliers_.reset(plan.images);

    const FlushDenormals flush;  // A step that needs them brings them back.
    const int most =
        policy_ != nullptr ? policy_->threads_for(seconds_now(), plan.seconds, plan.threads) : plan.threads;
    std::optional<Team> team(std::in_place, control().allowed_threads(most));
    const Run run{addresses_,          *team,    reinterpret_cast<float*>(memory_.data() + plan.arena_bytes),
                  plan.scratch_floats, tensors_, outliers_};
    for (const std::unique_ptr<Step>& step : plan.steps) {
      control().stop_if_cancelled();
      Watch::poll();
      // Gives cores to runs that have started meanwhile, and takes those of runs that have ended.
      if (const int threads = control().allowed_threads(most); threads != team->size()) team.emplace(threads);
      if (profile == nullptr) {
        step->run(run);
        continue;
      }
      StepProfile& entry = profile->emplace_back(step->describe());
      const Stopwatch stopwatch;
      step->run(run);
      entry.seconds = stopwatch.seconds();
    }
    if (policy_ != nullptr) policy_->note_end(seconds_now());
  }

  /// Grows by a quarter at least, so that shapes that creep up do not bring fresh pages on every run. Near the
  /// memory limit, it takes only what is needed.
  void reserve(size_t bytes) {
    if (bytes <= memory_.size()) return;
    const size_t grown = memory_.size() + memory_.size() / 4;
    memory_ = {};
    memory_ = Buffer::allocate(grown <= MemoryBudget::current()->room() / 2 ? std::max(bytes, grown) : bytes);
  }

  ThreadPolicy* policy_;
  Buffer memory_;
  std::vector<std::byte*> addresses_;
  std::vector<Tensor> tensors_;
  Outliers outliers_;
};

class CpuDevice final : public Device {
 public:
  CpuDevice(int threads, const Kernels& kernels)
      : threads_(threads == 0 ? physical_cores() : std::min(threads, usable_cores())),
        kernels_(kernels),
        policy_(threads == 0 ? std::make_unique<ThreadPolicy>() : nullptr) {}

 private:
  int threads() const override { return threads_; }

  std::unique_ptr<const Plan> compile(Graph graph, WeightStore& weights) const override {
    // A user's kernel may take any time, so it is offered every thread.
    const bool is_opaque = std::ranges::any_of(graph.values(), [](const Value& value) { return value.as<Custom>(); });
    Schedule work = schedule(legalize(std::move(graph)), kernels_, weights, threads_);
    auto plan = std::make_unique<CpuPlan>();
    const double cost = is_opaque ? std::numeric_limits<double>::infinity() : cost_of(work);
    plan->threads = cost >= kWorthWaking ? std::min(threads_, threads_worth(cost)) : 1;
    plan->seconds = cost * kernels_.lanes / kProductsInASecond;
    plan->steps = form_steps(std::move(work.items), work.buffers,
                             {plan->threads, kernels_.cache_floats * int64_t{sizeof(float)}});
    plan->images = work.images;
    plan->buffers = std::move(work.buffers);
    plan->constants = std::move(work.constants);
    plan->arena_bytes = lay_out_arena(buffers_of(plan->steps), plan->buffers, kCacheLine);
    for (const auto& step : plan->steps)
      plan->scratch_floats = std::max(plan->scratch_floats, round_up(step->scratch_floats(), 32));
    return plan;
  }

  std::unique_ptr<ExecutionContext> make_context() const override {
    return std::make_unique<CpuExecutionContext>(policy_.get());
  }

  int threads_;
  const Kernels& kernels_;
  std::unique_ptr<ThreadPolicy> policy_;
};

}  // namespace

const Kernels& kernels_for(Precision precision) {
  static const Kernels narrowing = [] {
    Kernels kernels = supported_kernels().front();
    kernels.narrow.are_allowed = true;
    return kernels;
  }();
  return precision == Precision::f16 ? narrowing : supported_kernels().front();
}

std::unique_ptr<Device> open_device(int threads, const Kernels& kernels) {
  return std::make_unique<CpuDevice>(threads, kernels);
}

}  // namespace tercel::cpu
