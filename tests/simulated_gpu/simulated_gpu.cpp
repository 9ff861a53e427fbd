#include "simulated_gpu/simulated_gpu.h"

#include <chrono>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <stdexcept>
#include <utility>
#include <vector>

#include "base/failure.h"
#include "devices/cuda/driver.h"
#include "devices/cuda/kernels/launch.h"
#include "simulated_gpu/host_kernels.h"
#include "simulated_gpu/simulated_memory.h"
#include "tercel/error.h"

namespace tercel::simulated {
namespace {

using Work = std::function<void()>;

void expect(bool holds, const char* mistake) {
  if (!holds) throw std::logic_error(mistake);
}

/// All that the GPUs share. One lock covers it, and the work that they do.
struct Machine {
  /// Does a stream's work, or the first `count` pieces of it.
  void drain(void* stream, std::size_t count = SIZE_MAX) {
    std::deque<Work>& pending = streams.at(stream);
    if (pending.empty()) return;
    if (depth++ == 0) memory.set_open(true);
    const std::exception_ptr failure = failure_of([&] {
      for (; count > 0 && !pending.empty(); --count) {
        const Work work = std::move(pending.front());
        pending.pop_front();
        done_by_default += stream == nullptr ? 1 : 0;
        work();
      }
    });
    if (--depth == 0) memory.set_open(false);
    if (!failure) return;
    pending.clear();
    std::rethrow_exception(failure);
  }

  void drain_all() {
    for (const auto& [stream, pending] : streams) drain(stream);
  }

  std::mutex mutex;
  DeviceMemory memory;
  std::map<void*, std::vector<std::byte>> pinned;
  std::map<void*, std::deque<Work>> streams{{nullptr, {}}};
  std::size_t done_by_default = 0;
  int depth = 0;
  Counts counts;
  Conditions conditions;
};

Machine& machine = *new Machine;
thread_local int current_gpu = -1;

struct SimulatedRecording final : cuda::Recording {
  std::vector<Work> work;
};

class SimulatedQueue final : public cuda::Queue {
 public:
  explicit SimulatedQueue(int index) : index_(index) {
    const std::scoped_lock lock(machine.mutex);
    machine.streams[this];
  }
  SimulatedQueue(const SimulatedQueue&) = delete;
  SimulatedQueue& operator=(const SimulatedQueue&) = delete;
  ~SimulatedQueue() override {
    const std::scoped_lock lock(machine.mutex);
    machine.streams.erase(this);
  }

 private:
  void* handle() const override { return const_cast<SimulatedQueue*>(this); }

  void copy(void* to, const void* from, std::size_t bytes) override {
    const auto lock = enter();
    const bool to_gpu = machine.memory.holds(to, bytes);
    const bool from_gpu = machine.memory.holds(from, bytes);
    expect(to_gpu || from_gpu, "a copy has neither end on the GPU");
    expect(recording_ == nullptr || (to_gpu && from_gpu), "a copy to or from the host is being recorded");
    Counts& counts = machine.counts;
    std::size_t& count = !from_gpu ? counts.uploaded : !to_gpu ? counts.downloaded : counts.copied_within;
    count += bytes;
    add([=] { std::memcpy(to, from, bytes); });
  }

  void zero(void* to, std::size_t bytes) override {
    const auto lock = enter();
    expect(machine.memory.holds(to, bytes), "what is zeroed is not on the GPU");
    add([=] { std::memset(to, 0, bytes); });
  }

  void launch(const cuda::Launch& launch) override {
    add_kernel([launch] { cuda::run_on_host(launch); });
  }

  void call(const cuda::Routine& routine, const cuda::Arguments& arguments) override {
    add_kernel([&routine, arguments] { cuda::call_on_host(routine, arguments); });
  }

  void follow_default_stream() override {
    const auto lock = enter();
    add([reached = machine.done_by_default + machine.streams[nullptr].size()] {
      if (reached > machine.done_by_default) machine.drain(nullptr, reached - machine.done_by_default);
    });
  }

  void finish() override {
    const auto lock = enter();
    expect(recording_ == nullptr, "a stream is waited for while it records");
    machine.drain(this);
  }

  std::unique_ptr<cuda::Recording> record(FunctionRef<void()> enqueue) override {
    recording_ = std::make_unique<SimulatedRecording>();
    enqueue();
    const auto lock = enter();
    ++machine.counts.recordings;
    if (!machine.conditions.can_record) recording_.reset();
    return std::move(recording_);
  }

  void replay(const cuda::Recording& recording) override {
    const auto lock = enter();
    ++machine.counts.replays;
    for (const Work& work : static_cast<const SimulatedRecording&>(recording).work) add(work);
  }

  double time(FunctionRef<void()> enqueue) override {
    const auto start = std::chrono::steady_clock::now();
    enqueue();
    finish();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

  std::unique_lock<std::mutex> enter() const {
    expect(current_gpu == index_, "a queue is used while its GPU is not current");
    return std::unique_lock(machine.mutex);
  }

  void add(Work work) {
    recording_ ? recording_->work.push_back(std::move(work)) : machine.streams[this].push_back(std::move(work));
  }

  void add_kernel(Work kernel) {
    const auto lock = enter();
    machine.counts.launches += recording_ ? 0 : 1;
    add([kernel = std::move(kernel)] {
      if (machine.conditions.kernels_fail)
        throw Error(ErrorCode::device, "the work on the GPU failed: as it was told to");
      kernel();
    });
  }

  int index_;
  std::unique_ptr<SimulatedRecording> recording_;
};

class SimulatedDriver final : public cuda::Driver {
 public:
  explicit SimulatedDriver(int index) : index_(index) {}

 private:
  const cuda::Abilities& abilities() const override { return machine.conditions.abilities; }

  void* allocate(cuda::Memory memory, std::size_t bytes) override {
    const std::scoped_lock lock(machine.mutex);
    ++machine.counts.allocations;
    if (memory == cuda::Memory::pinned) {
      std::vector<std::byte> block(bytes, std::byte{0xFF});
      void* data = block.data();
      machine.pinned[data] = std::move(block);
      return data;
    }
    return machine.memory.in_use() + bytes > machine.conditions.capacity ? nullptr : machine.memory.allocate(bytes);
  }

  void release(cuda::Memory memory, void* data) noexcept override {
    const std::scoped_lock lock(machine.mutex);
    failure_of([] { machine.drain_all(); });
    if (memory == cuda::Memory::device) return machine.memory.release(data);
    machine.pinned.erase(data);
  }

  std::unique_ptr<cuda::Queue> open_queue() override { return std::make_unique<SimulatedQueue>(index_); }

  std::shared_ptr<const cuda::Routine> prepare(const cuda::Problem& problem) override {
    const std::scoped_lock lock(machine.mutex);
    return machine.conditions.libraries_refuse ? nullptr : cuda::prepare_on_host(problem);
  }

  void with_current(FunctionRef<void()> body) override {
    const int before = std::exchange(current_gpu, index_);
    const std::exception_ptr failure = failure_of(body);
    current_gpu = before;
    if (failure) std::rethrow_exception(failure);
  }

  void finish() override {
    const std::scoped_lock lock(machine.mutex);
    machine.drain_all();
  }

  int index_;
};

std::unique_ptr<cuda::Driver> open(int index) {
  if (index < 0 || index > 1) throw Error(ErrorCode::device, "the last GPU is cuda:1");
  return std::make_unique<SimulatedDriver>(index);
}

}  // namespace

Counts take_counts() {
  const std::scoped_lock lock(machine.mutex);
  return std::exchange(machine.counts, {});
}

std::size_t memory_in_use() {
  const std::scoped_lock lock(machine.mutex);
  std::size_t bytes = machine.memory.in_use();
  for (const auto& [data, block] : machine.pinned) bytes += block.size();
  return bytes;
}

void set_conditions(const Conditions& conditions) {
  const std::scoped_lock lock(machine.mutex);
  machine.conditions = conditions;
}

void enqueue(void* stream, std::function<void()> work) {
  const std::scoped_lock lock(machine.mutex);
  machine.streams[stream].push_back(std::move(work));
}

}  // namespace tercel::simulated

void simulated_gpu_enqueue(void* stream, void (*work)(void* data), void* data) {
  tercel::simulated::enqueue(stream, [=] { work(data); });
}

extern "C" const tercel::cuda::Plugin tercel_cuda_plugin{TERCEL_VERSION, tercel::simulated::open};
