#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "tercel/export.h"
#include "tercel/network.h"
#include "tercel/operators.h"
#include "tercel/preprocess.h"
#include "tercel/tensor.h"

namespace tercel {

struct ModelOptions {
  /// The most threads that one run uses, the caller's included. 0 means every core that the process may use, or
  /// fewer for a small model whose runs have pauses between them.
  int threads = 0;

  /// "cpu", or "reference", which runs the graph as written on plain kernels, slowly, to check results against.
  std::string device = "cpu";

  /// By name, the inputs that take frames and not tensors. Each is completed as by `Preprocess::for_input`. A new frame
  /// size, format or region needs no new plan, unless it changes the tensor's size.
  std::map<std::string, Preprocess> preprocess;

  /// Custom operators, for a model or a task that is given a path. A `Network` has been read with its own.
  Operators operators;
};

/// A snapshot of a network, prepared for a device. Any number of threads may run one model; copies share it.
class TERCEL_API Model {
 public:
  /// Given the last copy of a network with static inputs, a model frees the original weights as it prepares its own.
  explicit Model(Network network, const ModelOptions& options = {});
  explicit Model(const std::filesystem::path& path, const ModelOptions& options = {});

  const std::vector<Port>& inputs() const;
  const std::vector<Port>& outputs() const;
  const std::map<std::string, std::string>& metadata() const;

  /// What is attached to each input that takes frames, with its size, layout and type settled.
  const std::map<std::string, Preprocess>& preprocess() const;

  /// The most threads that one run uses.
  int threads() const;

  /// Runs the model and returns its outputs in the order of `outputs()`. To supply their memory, use a `Request`.
  std::vector<Tensor> run(const std::map<std::string, Tensor>& inputs) const;

  /// The same with a batch of frames or regions for each input that has a `Preprocess`.
  std::vector<Tensor> run(const std::map<std::string, Tensor>& inputs,
                          const std::map<std::string, std::vector<FrameRegion>>& frames) const;

  struct State;

 private:
  friend class Request;

  std::shared_ptr<State> state_;
};

}  // namespace tercel
