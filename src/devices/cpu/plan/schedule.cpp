#include "devices/cpu/plan/schedule.h"

#include <utility>

#include "devices/cpu/layers/layers.h"
#include "devices/cpu/plan/storage.h"

namespace tercel::cpu {
namespace {

class Scheduler final : LayerSite {
 public:
  Scheduler(const Graph& graph, const Kernels& kernels, WeightStore& weights, int threads)
      : graph_(graph),
        kernels_(kernels),
        weights_(weights),
        threads_(threads),
        storage_(graph, kernels, weights, schedule_) {}

  Schedule run() && {
    const std::vector<Fusion::Role> roles = Epilogue::roles_in(graph_, kernels_);
    const Fusion fusion(graph_, [&](Graph::Id id) { return find_layer(graph_[id]) ? Fusion::Role::head : roles[id]; });
    for (Graph::Id id = 0; id < graph_.size(); ++id) {
      if (const Fusion::Group* group = fusion.group_of(id)) {
        if (group->result() == id) add_layer(*group);
      } else if (!graph_[id].is_constant()) {
        with_context([&] { add_unfused(id); }, "node '{}'", graph_[id].origin());
      }
    }
    storage_.deliver_outputs();
    return std::move(schedule_);
  }

 private:
  void add_layer(const Fusion::Group& group) {
    group_ = &group;
    const MakeLayer make = group.head >= 0 ? find_layer(value()) : make_map;
    std::unique_ptr<Layer> layer = with_context([&] { return make(*this); }, "node '{}'", value().origin());
    schedule_.items.emplace_back(PlacedLayer{std::move(layer), std::exchange(operands_, {}), Images(result_),
                                             value().origin(), value().shape()});
  }

  /// As a view if it can be one, and otherwise as a reference step.
  void add_unfused(Graph::Id id) {
    if (storage_.derive(id)) return;
    std::vector<View> operands;
    for (const Graph::Id operand : graph_.operands(id)) operands.push_back(storage_.dense(operand));
    schedule_.items.emplace_back(make_reference_step(graph_[id], operands, storage_.place_dense(id)));
  }

  const Value& value() const override { return graph_[group_->head >= 0 ? group_->head : group_->result()]; }
  const Kernels& kernels() const override { return kernels_; }
  WeightStore& weights() const override { return weights_; }
  int threads() const override { return threads_; }

  void read(int operand, const Shape& shape, Channels channels) override {
    const Graph::Id id = graph_.operands(group_->head)[operand];
    const Shape& whole = graph_[id].elements() < shape.elements() ? shape : graph_[id].shape();
    operands_.emplace_back(channels == Channels::adjacent ? storage_.with_adjacent_channels(id, whole, shape)
                                                          : storage_.in_shape(id, whole, shape));
  }

  Epilogue epilogue(const Shape& shape, bool finishes) override {
    result_ = storage_.place(group_->result(), shape);
    return {graph_, *group_, kernels_, finishes, [&](Graph::Id id) {
              const View view = storage_.in_shape(id, value().shape(), shape);
              operands_.emplace_back(view);
              return Epilogue::Operand{static_cast<int>(operands_.size()) - 1, view.has_adjacent_channels()};
            }};
  }

  const Graph& graph_;
  const Kernels& kernels_;
  WeightStore& weights_;
  int threads_;
  Schedule schedule_;
  Storage storage_;

  // Of the layer that is being made:
  const Fusion::Group* group_ = nullptr;
  std::vector<Images> operands_;
  View result_;
};

}  // namespace

Schedule schedule(const Graph& graph, const Kernels& kernels, WeightStore& weights, int threads) {
  return Scheduler(graph, kernels, weights, threads).run();
}

}  // namespace tercel::cpu
