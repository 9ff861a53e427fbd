#pragma once

#include <variant>
#include <vector>

#include "devices/common/arena.h"
#include "devices/cpu/steps/step.h"

namespace tercel::cpu {

/// A graph as a list of work on buffers.
struct Schedule {
  using Item = std::variant<PlacedLayer, std::unique_ptr<Step>>;

  std::vector<BufferSlot> buffers;
  std::vector<Tensor> constants;
  std::vector<Item> items;
  int64_t images = 1;  ///< In the batch.
};

/// Fuses what it can, makes a layer for each group, and turns data movement into views.
Schedule schedule(const Graph& graph, const Kernels& kernels, WeightStore& weights, int threads);

}  // namespace tercel::cpu
