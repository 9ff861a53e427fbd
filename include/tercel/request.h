#pragma once

#include <chrono>
#include <cstddef>
#include <exception>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tercel/export.h"
#include "tercel/model.h"
#include "tercel/tensor.h"

namespace tercel {

/// One step of a profiled run.
struct StepProfile {
  std::string node;    ///< The model's name for the step's main node.
  std::string kernel;  ///< The kernel and what is fused into it. "i8" or "i16" in front means integer products.
  std::string output;  ///< The result's type, such as "f32[1,56,56,64]".
  double seconds = 0;
  double flops = 0;        ///< Arithmetic as the plain algorithm counts it; 0 for moving data.
  bool reference = false;  ///< Whether the step fell to an untuned reference kernel.
  bool on_host = false;    ///< Whether a model on a GPU left the step to the CPU.
};

/// The inputs, outputs and working memory for running a model again and again. Requests of one model run side by
/// side. A request keeps its model alive.
///
/// One thread uses a request at a time, but any may call `running`, `wait`, `wait_for` and `cancel`. While it is
/// running, the other methods throw.
class TERCEL_API Request {
 public:
  /// Is given what the run threw, or null if it succeeded.
  using Callback = std::function<void(const std::exception_ptr& failure)>;

  explicit Request(const Model& model);
  Request(Request&& other) noexcept;
  Request& operator=(Request&& other) noexcept;

  /// Cancels, then waits for the run and its callback. Inside that callback it does not wait, and none follows.
  ~Request();

  /// Keeps `tensor`, uncopied, for every later run. Throws if its name, type or shape does not fit the model.
  void set_input(std::string_view name, Tensor tensor);

  /// Keeps the frames, uncopied, as the batch of an input that has a `Preprocess`, for every later run. A model whose
  /// batch is fixed takes up to that many, and repeats the last.
  void set_frames(std::string_view name, std::span<const FrameRegion> frames);

  /// Has every later run write this output into `tensor`, whose type and shape must be the result's, and which must not
  /// overlap an input or another output.
  void set_output(std::string_view name, Tensor tensor);

  /// Lets go of the inputs, the supplied outputs and the results.
  void clear();

  /// Has later runs use at most this many of the model's threads. 0 lifts the limit.
  void limit_threads(int threads);

  /// On a GPU, the `cudaStream_t` of this request's runs; otherwise null. A run follows the work that is on it and on
  /// the legacy default stream, and has ended on the GPU too when it returns.
  void* stream() const;

  /// Runs the model. Repeated with the same shapes, it allocates nothing, unless a shape or a branch depends on data
  /// or a step needs a reference kernel or a custom operator.
  void run();

  /// Starts a run and returns at once. Runs begin in the order of their starts, as many at a time as there are cores,
  /// and share the cores evenly. Those that are unfinished when the process exits are cancelled.
  ///
  /// `callback` is called once, on another thread, where it may block without holding up other requests. By then the
  /// request has stopped running: the callback may read it, start it again, hand it to another thread or destroy it.
  /// The callbacks of one request never overlap.
  void start(Callback callback = {});

  /// Whether a run has begun, or been started, and has not ended. A callback does not count.
  bool running() const;

  /// Waits for the run, for its callback, and for any run that the callback starts. Inside the callback it waits for
  /// runs alone. Throws what the last run threw or, once, what a callback threw.
  ///
  /// In the child of a `fork`, a request that was under way throws `ErrorCode::cancelled`, and can only be destroyed.
  void wait();

  /// As `wait`, but returns false if the time runs out first.
  bool wait_for(std::chrono::duration<double> timeout);

  /// Has the current run, started or not by `start`, fail with `ErrorCode::cancelled` at its next step. During a
  /// callback it applies to the run that the callback goes on to start. An idle request is not affected.
  void cancel();

  /// Runs the model and times each step.
  std::vector<StepProfile> profile();

  /// A result of the last run. Unless it was supplied with `set_output`, later runs leave a copy of it untouched.
  const Tensor& output(std::size_t index) const;
  const Tensor& output(std::string_view name) const;

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace tercel
