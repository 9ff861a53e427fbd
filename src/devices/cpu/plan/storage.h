#pragma once

#include "devices/cpu/plan/schedule.h"

namespace tercel::cpu {

/// Where each of a graph's values is, and the copies that it takes to get one where a kernel needs it.
///
/// A value that is going to be concatenated, returned or rearranged has its final place as its preferred one. If
/// its maker can write there, no copy is left to do.
class Storage {
 public:
  Storage(const Graph& graph, const Kernels& kernels, WeightStore& weights, Schedule& schedule);

  /// Gives a view to a value that only moves elements, or is an input. Returns false for any other.
  bool derive(Graph::Id id);

  /// Places a computed value so that it has adjacent channels in this shape, or is dense, and returns that view.
  View place(Graph::Id id, const Shape& shape);
  View place_dense(Graph::Id id);

  /// Views of a value that exists by now, which is copied if need be.
  const View& view(Graph::Id id);
  View dense(Graph::Id id);
  View with_adjacent_channels(Graph::Id id, const Shape& broadcast_to, const Shape& shape);
  View in_shape(Graph::Id id, const Shape& broadcast_to, const Shape& shape);

  /// Copies whichever outputs are not in place yet.
  void deliver_outputs();

 private:
  BufferId add_buffer(BufferSlot::Kind kind, size_t place, const TensorType& type);
  View allocate(const TensorType& type);
  void prefer_for_operands(Graph::Id id);
  void prefer(Graph::Id id, const View& view);
  void concatenate(Graph::Id id);
  void copy(Graph::Id id, const View& from, const View& to);

  const Graph& graph_;
  const Kernels& kernels_;
  WeightStore& weights_;
  Schedule& schedule_;
  std::vector<View> views_;
  std::vector<View> preferred_places_;
  std::vector<View> outputs_;
};

}  // namespace tercel::cpu
