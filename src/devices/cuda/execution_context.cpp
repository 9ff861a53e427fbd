#include "devices/cuda/execution_context.h"

#include <algorithm>
#include <deque>
#include <map>

#include "base/failure.h"
#include "devices/cuda/plan/plan.h"
#include "devices/cuda/transfer.h"
#include "support/stopwatch.h"
#include "tercel/watch.h"

namespace tercel::cuda {
namespace {

class GpuExecutionContext final : public ExecutionContext, GpuAccess {
 public:
  GpuExecutionContext(std::shared_ptr<Heap> heap, std::unique_ptr<ExecutionContext> host)
      : heap_(std::move(heap)), queue_(heap_->gpu().driver().open_queue()), host_(std::move(host)) {}

 private:
  /// What this context has of one plan.
  struct History {
    bool has_run = false;
    /// For each segment: nothing until it has been tried, and then null if it could not be recorded.
    std::vector<std::optional<std::unique_ptr<Recording>>> recordings;
  };

  void run(const Plan& given, std::span<const Tensor> inputs, std::span<const Tensor> outputs,
           std::vector<StepProfile>* profile) override {
    const auto& plan = static_cast<const GpuPlan&>(given);
    const auto timed = [&](const char* kernel, FunctionRef<void()> enqueue) {
      profile != nullptr ? profile->push_back({.kernel = kernel, .seconds = queue_->time(enqueue)}) : enqueue();
    };
    reserve(plan);
    complete([&] {
      timed("copy in", [&] { upload(plan, inputs, outputs); });
      profile != nullptr ? time_steps(plan, *profile) : enqueue_segments(plan);
      timed("copy out", [&] { download(plan, outputs); });
    });
    // Steps were planned from the last one back, and the earliest fault may have caused the others.
    for (size_t index = plan.faults.size(); index-- > 0;) {
      require_argument(reinterpret_cast<const std::int32_t*>(faults_.data())[index] == 0, "{}", plan.faults[index]);
    }
    for_each_output(plan, [&](size_t index) { output_transfers_[index].finish_download(outputs[index]); });
  }

  void lend(FunctionRef<void(GpuAccess&)> body) override {
    complete([&] { body(*this); });
  }

  void* handle() const override { return queue_->handle(); }

  void* stream() const override { return handle(); }
  Buffer allocate(size_t bytes) override { return lent_.emplace_back(heap_->allocate_briefly(bytes)); }
  void copy(void* to, const void* from, size_t bytes) override {
    if (bytes > 0) queue_->copy(to, from, bytes);
  }

  /// Even after a failure, nothing is left on the queue that could touch the caller's memory.
  void complete(FunctionRef<void()> enqueue) {
    heap_->gpu().driver().with_current([&] {
      queue_->follow_default_stream();
      const std::exception_ptr in_queueing = failure_of(enqueue);
      const std::exception_ptr in_running = failure_of([&] { queue_->finish(); });
      lent_.clear();
      if (in_queueing || in_running) std::rethrow_exception(in_queueing ? in_queueing : in_running);
    });
  }

  void reserve(const GpuPlan& plan) {
    if (plan.arena_bytes > arena_.size()) {
      for (auto& [identity, history] : histories_) history.recordings.clear();
    }
    heap_->reserve(arena_, Memory::device, plan.arena_bytes);
    heap_->reserve(faults_, Memory::pinned, plan.fault_bytes());
  }

  static void for_each_output(const GpuPlan& plan, FunctionRef<void(size_t index)> body) {
    for (const BufferSlot& slot : plan.slots) {
      if (slot.kind == BufferSlot::Kind::output) body(slot.place);
    }
  }

  void upload(const GpuPlan& plan, std::span<const Tensor> inputs, std::span<const Tensor> outputs) {
    while (input_transfers_.size() < inputs.size()) input_transfers_.emplace_back(*heap_, *queue_);
    while (output_transfers_.size() < outputs.size()) output_transfers_.emplace_back(*heap_, *queue_);
    const auto address_of = [&](const BufferSlot& slot) -> std::byte* {
      if (slot.bytes == 0) return nullptr;
      if (slot.kind == BufferSlot::Kind::arena) return arena_.data() + slot.place;
      if (slot.kind == BufferSlot::Kind::constant) return plan.constants[slot.place].data();
      if (slot.kind == BufferSlot::Kind::output) return output_transfers_[slot.place].place_for(outputs[slot.place]);
      Transfer& transfer = input_transfers_[slot.place];
      const Tensor& input = inputs[slot.place];
      return plan.frame_inputs.contains(slot.place) ? transfer.upload_frames(input) : transfer.upload(input);
    };
    addresses_.clear();
    for (const BufferSlot& slot : plan.slots) addresses_.push_back(address_of(slot));
    if (!plan.faults.empty()) queue_->zero(arena_.data(), plan.fault_bytes());
  }

  void download(const GpuPlan& plan, std::span<const Tensor> outputs) {
    for_each_output(plan, [&](size_t index) { output_transfers_[index].download(outputs[index]); });
    copy(faults_.data(), arena_.data(), plan.fault_bytes());
  }

  // A plan's first run is not recorded: its shape may never come again, and the libraries load their kernels during it.
  void enqueue_segments(const GpuPlan& plan) {
    History& history = history_of(plan);
    for (size_t index = 0; index < plan.segments.size(); ++index) {
      control().stop_if_cancelled();
      Watch::poll();
      const GpuPlan::Segment& segment = plan.segments[index];
      const auto enqueue_steps = [&] {
        for (size_t step = segment.first; step < segment.last; ++step) enqueue(plan.steps[step]);
      };
      auto& recording = history.recordings[index];
      if (segment.is_recordable && history.has_run && !recording) recording = queue_->record(enqueue_steps);
      recording && *recording ? queue_->replay(**recording) : enqueue_steps();
    }
    history.has_run = true;
  }

  History& history_of(const GpuPlan& plan) {
    if (!histories_.contains(plan.identity)) {
      std::erase_if(histories_, [](const auto& entry) { return entry.first.expired(); });
    }
    History& history = histories_[plan.identity];
    history.recordings.resize(plan.segments.size());
    return history;
  }

  void time_steps(const GpuPlan& plan, std::vector<StepProfile>& profile) {
    for (const PlanStep& step : plan.steps) {
      control().stop_if_cancelled();
      Watch::poll();
      const Stopwatch stopwatch;
      const double on_gpu = queue_->time([&] { enqueue(step); });
      profile.emplace_back(step.description).seconds = step.description.on_host ? stopwatch.seconds() : on_gpu;
    }
  }

  void enqueue(const PlanStep& step) {
    const auto body = [&] { std::visit([&](const auto& work) { enqueue(step, work); }, step.work); };
    // The CPU's plan names the node itself.
    step.description.on_host ? body() : with_context(body, "node '{}'", step.description.node);
  }

  void enqueue(const PlanStep& step, const PlanStep::OnGpu& work) {
    operands_.clear();
    for (const PlanStep::Place& operand : step.operands) operands_.push_back(addresses_[operand.slot]);
    work.layer->enqueue(
        *queue_, {.operands = operands_,
                  .result = addresses_[step.result.slot],
                  .scratch = work.scratch != kNoSlot ? addresses_[work.scratch] : nullptr,
                  .fault = work.fault >= 0 ? reinterpret_cast<std::int32_t*>(arena_.data()) + work.fault : nullptr});
  }

  void enqueue(const PlanStep& step, const PlanStep::Copy& /*work*/) {
    copy(addresses_[step.result.slot], addresses_[step.operands[0].slot], step.result.type.byte_size());
  }

  void enqueue(const PlanStep& step, const Custom& work) {
    const auto tensor_at = [&](const PlanStep::Place& place) {
      const Buffer memory = Buffer::borrow(addresses_[place.slot], place.type.byte_size(), {}, heap_->gpu().location());
      return Tensor(place.type.dtype, place.type.shape, memory);
    };
    std::vector<Tensor> operands(step.operands.size());
    std::ranges::transform(step.operands, operands.begin(), tensor_at);
    work.function(operands, tensor_at(step.result), {.gpu = this});
  }

  void enqueue(const PlanStep& step, const PlanStep::OnHost& work) {
    const auto host_copy = [&](const PlanStep::Place& place) {
      return Tensor(place.type.dtype, place.type.shape, lent_.emplace_back(Buffer::allocate(place.type.byte_size())));
    };
    std::vector<Tensor> operands;
    for (const PlanStep::Place& operand : step.operands) {
      const Tensor& tensor = operands.emplace_back(host_copy(operand));
      copy(tensor.data(), addresses_[operand.slot], tensor.byte_size());
    }
    queue_->finish();
    lent_.clear();

    const Tensor result = host_copy(step.result);
    host_->control().thread_limit = control().allowed_threads(RunControl::kUnlimited);
    host_->run(*work.plan, operands, {&result, 1}, nullptr);
    copy(addresses_[step.result.slot], result.data(), result.byte_size());
  }

  std::shared_ptr<Heap> heap_;
  std::unique_ptr<Queue> queue_;
  std::unique_ptr<ExecutionContext> host_;
  Buffer arena_;
  Buffer faults_;  ///< Pinned.
  std::deque<Transfer> input_transfers_;
  std::deque<Transfer> output_transfers_;
  std::map<std::weak_ptr<const void>, History, std::owner_less<>> histories_;
  std::vector<Buffer> lent_;  ///< To work that is still on the queue.

  // Members, so that a repeated run finds their capacity.
  std::vector<std::byte*> addresses_;
  std::vector<std::byte*> operands_;
};

}  // namespace

std::unique_ptr<ExecutionContext> make_context(std::shared_ptr<Heap> heap, std::unique_ptr<ExecutionContext> host) {
  return std::make_unique<GpuExecutionContext>(std::move(heap), std::move(host));
}

}  // namespace tercel::cuda
