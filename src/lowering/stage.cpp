#include "lowering/stage.h"

#include <algorithm>

#include "base/elements.h"
#include "graph/graph.h"
#include "lowering/budget.h"
#include "lowering/lowering.h"
#include "reference/reference.h"

namespace tercel {
namespace {

class StageLowering final : ElementSource {
 public:
  /// `arrived` is empty when there is no data yet, only `types`.
  StageLowering(const SourceGraph& graph, int first, std::span<const Datum> arrived, std::span<const TensorType> types,
                std::vector<Traced>& room)
      : graph_(graph),
        first_(first),
        arrived_(arrived),
        types_(types),
        known_(graph.constants.size()),
        is_input_(known_) {
    room.resize(std::max(room.size(), known_.size()));
    edges_ = std::span(room).first(known_.size());
    stage_.end = first;
    for (const EdgeId edge : graph.inputs) is_input_[edge] = true;
  }

  ~StageLowering() {
    const auto blank = [&](EdgeId edge) {
      if (edge != kNoEdge) edges_[edge] = {};
    };
    for (int index = first_; index <= stage_.end && index < std::ssize(graph_.nodes); ++index) {
      std::ranges::for_each(graph_.nodes[index].inputs, blank);
      std::ranges::for_each(graph_.nodes[index].outputs, blank);
    }
  }

  Stage run(bool outlines = false) && {
    const LoweringBudget budget;
    const int count = static_cast<int>(graph_.nodes.size());
    const auto take = [&](const SourceNode& node) { return lower(node) || (outlines && outline(node)); };
    while (stage_.end < count && take(graph_.nodes[stage_.end])) ++stage_.end;
    if (outlines) {
      for (const EdgeId edge : graph_.outputs) admit(edge);  // An input may be one, with no node to read it.
      stage_.edges.assign(edges_.begin(), edges_.end());
    }

    for (int index = first_; index < stage_.end; ++index) {
      for (const EdgeId edge : graph_.nodes[index].outputs) {
        if (edge == kNoEdge || graph_.last_reader[edge] < stage_.end) continue;
        stage_.results.push_back(edge);
        stage_.values.push_back(edges_[edge]);
      }
    }
    return std::move(stage_);
  }

 private:
  /// Returns false if the stage has to end before this node.
  bool lower(const SourceNode& node) {
    const size_t guards_before = stage_.guards.size();
    if (node.meaning->lower) {
      for (const EdgeId edge : node.inputs) admit(edge);
      try {
        lower_node(node, edges_, *this);
        for (const EdgeId edge : node.outputs) {
          if (edge != kNoEdge) known_[edge] = true;
        }
        return true;
      } catch (const DependsOnData&) {
        stage_.guards.resize(guards_before);
      }
    }
    stage_.executes_end = static_cast<bool>(node.meaning->execute);
    return false;
  }

  bool outline(const SourceNode& node) {
    if (!node.meaning->outline) return false;
    for (const EdgeId edge : node.inputs) admit(edge);
    NodeLowering lowering(node, edges_, *this);
    const std::vector<TensorType> types =
        with_context([&] { return node.meaning->outline(lowering); }, "node '{}' ({})", node.name, node.op);
    if (types.size() != node.outputs.size()) return false;
    for (size_t index = 0; index < types.size(); ++index) {
      if (node.outputs[index] == kNoEdge) continue;
      edges_[node.outputs[index]] = input(0, types[index]);
      known_[node.outputs[index]] = true;
    }
    return true;
  }

  /// Fetches an edge's constant, or makes one that was written before this stage one of its guards.
  void admit(EdgeId edge) {
    if (edge == kNoEdge || known_[edge]) return;
    known_[edge] = true;
    edges_[edge] = graph_.constants[edge];
    if (edges_[edge].index() != 0 && !is_input_[edge]) return;
    const PlanGuard& guard = stage_.guards.emplace_back(PlanGuard{edge, types_on(edge)});
    if (std::holds_alternative<std::monostate>(guard.types)) return;  // An input's default stays in place.
    edges_[edge] = map_items(guard.types, [&](const TensorType& type) {
      guard_of_input_.push_back(stage_.guards.size() - 1);
      return input(static_cast<int>(guard_of_input_.size()) - 1, type);
    });
  }

  Bundle<TensorType> types_on(EdgeId edge) const {
    if (!arrived_.empty()) return map_items(arrived_[edge], type_of);
    const size_t index = std::ranges::find(graph_.inputs, edge) - graph_.inputs.begin();
    return index < types_.size() ? Bundle<TensorType>(types_[index]) : Bundle<TensorType>();
  }

  // Only what has arrived is read, since the plan is then kept for those elements. To make progress, a stage's first
  // node may also read what it has itself computed from them.
  Tensor elements_of(const Value& value) override {
    const bool readable = value.as<Input>() || stage_.end == first_;
    if (!readable || arrived_.empty() || graph_.nodes[stage_.end].meaning->execute) throw DependsOnData();

    for (const Graph cone({&value, 1}); const Value& part : cone.values()) {
      const auto* leaf = part.as<Input>();
      if (leaf == nullptr) continue;
      PlanGuard& guard = stage_.guards[guard_of_input_[leaf->index]];
      if (!guard.elements.empty()) continue;
      for (const Tensor& tensor : items(arrived_[guard.edge])) guard.elements.push_back(tensor.to({}).clone());
    }
    std::vector<Tensor> inputs;
    for (const PlanGuard& guard : stage_.guards) {
      const std::span tensors = guard.elements.empty() ? items(arrived_[guard.edge]) : guard.elements;
      inputs.insert(inputs.end(), tensors.begin(), tensors.end());
    }
    return reference::evaluate({&value, 1}, inputs)[0];
  }

  const SourceGraph& graph_;
  int first_;
  std::span<const Datum> arrived_;
  std::span<const TensorType> types_;
  std::span<Traced> edges_;
  std::vector<bool> known_;
  std::vector<bool> is_input_;
  std::vector<size_t> guard_of_input_;
  Stage stage_;
};

}  // namespace

bool PlanGuard::holds_for(const Datum& datum) const {
  const auto has_type = [](const Tensor& tensor, const TensorType& type) {
    return tensor.dtype() == type.dtype && tensor.shape() == type.shape;
  };
  const auto has_elements = [](const Tensor& tensor, const Tensor& known) { return identical(tensor.to({}), known); };
  return datum.index() == types.index() && std::ranges::equal(items(datum), items(types), has_type) &&
         (elements.empty() || std::ranges::equal(items(datum), elements, has_elements));
}

Stage lower_stage(const SourceGraph& graph, int first, std::span<const Datum> arrived, std::vector<Traced>& room) {
  return StageLowering(graph, first, arrived, {}, room).run();
}

Stage lower_stage(const SourceGraph& graph, std::span<const TensorType> types) {
  std::vector<Traced> room;
  return StageLowering(graph, 0, {}, types, room).run();
}

Stage outline_graph(const SourceGraph& graph, std::span<const TensorType> types) {
  std::vector<Traced> room;
  return StageLowering(graph, 0, {}, types, room).run(/*outlines=*/true);
}

}  // namespace tercel
