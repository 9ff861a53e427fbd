#pragma once

#include <variant>
#include <vector>

#include "devices/cpu/step.h"

namespace tercel::cpu {

/// Memory that a plan refers to.
struct BufferSlot {
  enum class Kind { input, output, constant, arena };

  Kind kind;
  /// The number of the input, output or constant, or the offset in the arena once that is laid out.
  size_t place = 0;
  size_t bytes = 0;
};

/// A graph as a list of work on buffers.
struct Schedule {
  using Item = std::variant<PlacedLayer, std::unique_ptr<Step>>;

  std::vector<BufferSlot> buffers;
  std::vector<Tensor> constants;
  std::vector<Item> items;
};

/// Fuses what it can, makes a layer for each group, and turns data movement into views.
Schedule schedule(const Graph& graph, const Kernels& kernels, WeightStore& weights, int threads);

}  // namespace tercel::cpu
