#pragma once

// A source graph runs as a series of stages. Each is as much of it as can be lowered with what is known at its start.

#include <vector>

#include "lowering/source.h"

namespace tercel {

/// What lowering found on an edge that enters a stage. The stage is right for any run that brings the same.
struct PlanGuard {
  EdgeId edge = kNoEdge;
  Bundle<TensorType> types;
  std::vector<Tensor> elements;  ///< One for each type if lowering read them, and otherwise none.

  bool holds_for(const Datum& datum) const;
};

struct Stage {
  /// The stage's `Input`s number the guards' tensors in order.
  std::vector<PlanGuard> guards;

  /// The edges that later nodes or the graph's outputs need from this stage, and their values.
  std::vector<EdgeId> results;
  std::vector<Traced> values;

  /// From `outline_graph` alone: every edge's value, as far as lowering came.
  std::vector<Traced> edges;

  /// The first node that is left.
  int end = 0;

  /// Whether that node runs by itself, through `SourceOperator::execute`.
  bool executes_end = false;
};

/// Lowers from node `first` on, for the data that has arrived on the graph's edges. `room` is blank before and after:
/// keeping it spares each stage a cost that grows with the whole graph.
Stage lower_stage(const SourceGraph& graph, int first, std::span<const Datum> arrived, std::vector<Traced>& room);

/// Lowers the first stage before there is any data. `types` covers the inputs that have no default.
Stage lower_stage(const SourceGraph& graph, std::span<const TensorType> types);

/// The same, but it goes on past nodes that have an `outline`. Only the types on the edges mean anything.
Stage outline_graph(const SourceGraph& graph, std::span<const TensorType> types);

}  // namespace tercel
