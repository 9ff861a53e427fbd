#pragma once

// All that the CUDA device asks of a GPU. libtercel plans and orders the work, and the plugin implements these classes
// on CUDA. The tests implement them on the host. Failures are thrown as `Error`.

#include <cstddef>
#include <memory>

#include "base/function_ref.h"

namespace tercel::cuda {

/// One of our kernels with its arguments, as plain data.
struct Launch;

/// A convolution or matrix product for cuDNN or cuBLASLt, as plain data without addresses.
struct Problem;

/// The addresses for one call of a `Routine`.
struct Arguments;

/// A library's way to solve a `Problem`. Queues share it.
class Routine {
 public:
  virtual ~Routine() = default;
  virtual std::size_t workspace_bytes() const = 0;
};

/// Work that was recorded once and can be queued again in one call: a CUDA graph. Its addresses are fixed.
class Recording {
 public:
  virtual ~Recording() = default;
};

/// A stream. Its work happens in order, at some time before `finish` returns. One thread uses it at a time.
class Queue {
 public:
  virtual ~Queue() = default;

  /// The `cudaStream_t`.
  virtual void* handle() const = 0;

  /// Either side may be on the host, and has to stay as it is until the copy has happened.
  virtual void copy(void* to, const void* from, std::size_t bytes) = 0;
  virtual void zero(void* to, std::size_t bytes) = 0;
  virtual void launch(const Launch& launch) = 0;
  virtual void call(const Routine& routine, const Arguments& arguments) = 0;

  /// Has later work wait for all that is on the legacy default stream now.
  virtual void follow_default_stream() = 0;
  virtual void finish() = 0;

  /// Keeps what `enqueue` queues, without running it. Null if that work cannot be recorded.
  virtual std::unique_ptr<Recording> record(FunctionRef<void()> enqueue) = 0;
  virtual void replay(const Recording& recording) = 0;

  /// Finishes what `enqueue` queues, and returns the seconds that the GPU spent on it.
  virtual double time(FunctionRef<void()> enqueue) = 0;
};

enum class Memory { device, pinned };

/// What a GPU offers to our kernels.
struct Abilities {
  int multiprocessors = 1;
  int shared_bytes = 0;            ///< The most for one block.
  bool has_tensor_cores = false;   ///< Those of sm_80 or later.
  bool has_quick_tf32 = false;     ///< Three products in TF32 take less time than one in f32.
  bool overlaps_launches = false;  ///< A kernel can be made ready while the one before it runs.
};

/// One GPU. Safe for threads.
class Driver {
 public:
  virtual ~Driver() = default;

  virtual const Abilities& abilities() const = 0;

  /// Aligned to 256 bytes. Null if there is not that much.
  virtual void* allocate(Memory memory, std::size_t bytes) = 0;
  /// Waits for the work that is under way on any stream.
  virtual void release(Memory memory, void* data) noexcept = 0;

  virtual std::unique_ptr<Queue> open_queue() = 0;

  /// Chooses by the library's heuristics, and runs nothing. Null if it has no way to solve the problem.
  virtual std::shared_ptr<const Routine> prepare(const Problem& problem) = 0;

  /// Calls `body` with this GPU as the thread's current one, which the methods of queues need.
  virtual void with_current(FunctionRef<void()> body) = 0;

  /// Waits for the work on every stream, ours or not.
  virtual void finish() = 0;
};

/// What a plugin exports, as `tercel_cuda_plugin`.
struct Plugin {
  /// Always first. The rest, and all of the above, may differ from one release to the next.
  const char* release;

  /// Throws if there is no driver, or no such GPU.
  std::unique_ptr<Driver> (*open)(int index);
};

}  // namespace tercel::cuda
