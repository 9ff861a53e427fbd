#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "runtime/executor.h"
#include "runtime/frame_input.h"
#include "runtime/network_state.h"

namespace tercel {

/// What stands behind a request: checks the caller's tensors against the ports, and decides where results are written.
class Binding {
 public:
  Binding(const Network::State& network, const FrameInputs& frame_inputs, Executor executor, bool keeps_on_device);

  void set_input(std::string_view name, Tensor tensor);
  void set_frames(std::string_view name, std::span<const FrameRegion> frames);
  void set_output(std::string_view name, Tensor tensor);
  void run(std::vector<StepProfile>* profile);
  const Tensor& output(size_t index) const;
  const Tensor& output(std::string_view name) const;

  void* stream() const { return executor_.stream(); }

  /// Lets go of the caller's tensors and frames and of the results, but keeps the memory that was allocated for them.
  void clear();

 private:
  struct Output {
    std::optional<Tensor> supplied;
    Tensor spare;  ///< For a result that has to be copied.
    std::optional<Tensor> result;
  };

  Tensor place(EdgeId edge, const TensorType& type);
  void deliver(size_t index);
  void require_no_overlap() const;
  void require_reachable(Location location, std::string_view name) const;

  /// Makes `tensor` one of this type, in its own memory if that suits and nobody else holds it.
  const Tensor& recycle(Tensor& tensor, const TensorType& type, bool on_device) const;

  const Network::State& network_;
  const SourceGraph& graph_;
  Executor executor_;
  bool keeps_on_device_;
  std::vector<std::optional<Tensor>> inputs_;
  std::vector<std::optional<FrameBatch>> batches_;  ///< For the inputs that take frames.
  std::vector<Output> outputs_;
  std::map<EdgeId, size_t> output_on_;  ///< The first output that each of their edges is.
  std::vector<Datum> edges_;
  std::map<EdgeId, Tensor> allocated_;  ///< What plans wrote to in the last run.
};

}  // namespace tercel
