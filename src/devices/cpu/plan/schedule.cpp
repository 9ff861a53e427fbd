#include "devices/cpu/plan/schedule.h"

#include <algorithm>
#include <utility>

#include "devices/cpu/layers/layers.h"
#include "devices/cpu/plan/outliers.h"
#include "devices/cpu/plan/storage.h"
#include "devices/cpu/steps/outlier_step.h"
#include "passes/upstream.h"
#include "tercel/watch.h"

namespace tercel::cpu {
namespace {

Fusion fuse(const Graph& graph, const Kernels& kernels) {
  const std::vector<Fusion::Role> roles = Epilogue::roles_in(graph, kernels);
  return {graph, [&](Graph::Id id) {
            if (find_layer(graph[id]) == nullptr) return roles[id];
            return leaves_result_apart(graph[id]) ? Fusion::Role::head : Fusion::Role::head_in_place;
          }};
}

class Scheduler final : LayerSite {
 public:
  Scheduler(const Graph& graph, const Kernels& kernels, WeightStore& weights, int threads)
      : graph_(graph),
        kernels_(kernels),
        weights_(weights),
        threads_(threads),
        storage_(graph, kernels, weights, schedule_),
        fusion_(fuse(graph, kernels)),
        outliers_(graph, fusion_, kernels),
        exact_(find_exact_values(graph)),
        denormal_(find_denormal_values(graph)) {}

  Schedule run() && {
    schedule_.images = outliers_.images();
    for (Graph::Id id = 0; id < graph_.size(); ++id) {
      Watch::poll();
      const bool reads_frames = graph_[id].as<ReadFrames>() != nullptr;
      if (reads_frames && outliers_.looks_at(id)) add_look(id, graph_.operands(id)[0]);
      if (const Fusion::Group* group = fusion_.group_of(id)) {
        if (group->result() == id) add_layer(*group);
      } else if (!graph_[id].is_constant()) {
        with_context([&] { add_unfused(id); }, "node '{}'", graph_[id].origin());
      }
      if (!reads_frames && outliers_.looks_at(id)) add_look(id, id);
    }
    storage_.deliver_outputs();
    return std::move(schedule_);
  }

 private:
  void add_layer(const Fusion::Group& group) {
    group_ = &group;
    const MakeLayer make = group.head >= 0 ? find_layer(value()) : make_map;
    std::unique_ptr<Layer> layer = with_context([&] { return make(*this); }, "node '{}'", value().origin());
    PlacedLayer placed{std::move(layer), std::exchange(operands_, {}), Images(result_, graph_[group.result()].dtype()),
                       value().origin(), value().shape()};
    placed.keeps_denormals = has_step_in(denormal_) || (group.head >= 0 && denormal_[group.head]);
    if (group.head >= 0 && outliers_.is_harmed(group.head)) {
      const int64_t pixels = value().elements() / value().dim(-1);
      const bool is_apart = outliers_.keeps_images_apart(group.head);
      placed.pixels_per_image = is_apart ? pixels / outliers_.images() : 0;
    }
    schedule_.items.emplace_back(std::move(placed));
  }

  bool has_step_in(const std::vector<bool>& set) const {
    return std::ranges::any_of(group_->steps, [&](Graph::Id id) { return set[id]; });
  }

  /// Looks for outliers in a value by reading `source`.
  void add_look(Graph::Id id, Graph::Id source) {
    const int64_t images = outliers_.keeps_images_apart(id) ? outliers_.images() : 1;
    const View view = storage_.dense(source);
    schedule_.items.emplace_back(make_outlier_step(graph_[id], view, images, kernels_));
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
  bool is_first_product() const override { return outliers_.is_raw(graph_.operands(group_->head)[0]); }

  void read(int operand, const Shape& shape, Channels channels) override {
    const Graph::Id id = graph_.operands(group_->head)[operand];
    const Shape& whole = graph_[id].elements() < shape.elements() ? shape : graph_[id].shape();
    operands_.emplace_back(channels == Channels::adjacent ? storage_.with_adjacent_channels(id, whole, shape)
                                                          : storage_.in_shape(id, whole, shape),
                           graph_[id].dtype());
  }

  bool can_read_as(const Shape& shape) override {
    const auto suits = [&](Graph::Id id) {
      return fusion_.group_of(id) == group_ || graph_[id].elements() == 1 ||
             storage_.view(id).broadcast(value().shape()).reshaped(shape);
    };
    return std::ranges::all_of(group_->steps,
                               [&](Graph::Id id) { return std::ranges::all_of(graph_.operands(id), suits); });
  }

  Epilogue epilogue(const Shape& shape, InRegisters in_registers) override {
    result_ = storage_.place(group_->result(), shape);
    return {
        graph_, *group_, kernels_, {in_registers, has_step_in(exact_), extent_of(shape).channels}, [&](Graph::Id id) {
          // A transposing copy of bytes is quicker than gathering them row by row.
          const bool is_turned = is_code(graph_[id].dtype()) && graph_[id].elements() == shape.elements();
          const View view = is_turned ? storage_.with_adjacent_channels(id, value().shape(), shape)
                                      : storage_.in_shape(id, value().shape(), shape);
          operands_.emplace_back(view, graph_[id].dtype());
          return Epilogue::Operand{static_cast<int>(operands_.size()) - 1, view.has_adjacent_channels()};
        }};
  }

  const Graph& graph_;
  const Kernels& kernels_;
  WeightStore& weights_;
  int threads_;
  Schedule schedule_;
  Storage storage_;
  Fusion fusion_;
  OutlierPlan outliers_;
  std::vector<bool> exact_;
  std::vector<bool> denormal_;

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
