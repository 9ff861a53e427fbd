#pragma once

#include <atomic>
#include <optional>
#include <vector>

#include "graph/ops.h"
#include "tercel/operators.h"

namespace tercel {

struct KernelContext::State {
  struct Output {
    std::optional<Tensor> tensor;  ///< There from the start if a shape rule has planned it.
    bool asked_for = false;
  };

  const NodeInfo& node;
  const Custom::Site& site;
  std::vector<const Tensor*> inputs;  ///< Null where the node leaves one out.
  std::vector<Output> outputs;
  std::atomic_flag sharing;  ///< Set during a `parallel_for`, so that one inside it runs inline.
};

}  // namespace tercel
