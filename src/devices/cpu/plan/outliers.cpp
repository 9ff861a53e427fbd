#include "devices/cpu/plan/outliers.h"

#include <algorithm>

#include "devices/cpu/layers/layers.h"
#include "devices/cpu/plan/batch.h"
#include "passes/rewrite.h"

namespace tercel::cpu {
namespace {

bool only_moves(const Value& y) {
  return y.as<Reshape>() || y.as<Transpose>() || y.as<Slice>() || y.as<Broadcast>() || y.as<Concat>();
}

bool is_widened_bytes(const Value& y) { return y.as<Cast>() && size_of(y.operand(0).dtype()) == 1; }

bool is_linear(const Value& y) {
  using enum BinaryKind;
  if (y.is_constant() || y.as<Input>() || only_moves(y) || y.as<Resample>()) return true;
  return (is(y, add) || is(y, sub) || is(y, mul) || is(y, div)) && y.operand(1).is_constant();
}

/// Taking 5000 from depths of about 5000 makes an outlier of 65535. So may scaling one channel more than another.
bool changes_contrast(const Value& y) {
  return y.as<Binary>() && (is(y, BinaryKind::add) || is(y, BinaryKind::sub) || y.operand(1).elements() > 1);
}

}  // namespace

std::vector<OutlierPlan::Distance> OutlierPlan::distances_in(const Graph& graph) {
  std::vector<Distance> distances(graph.size(), Distance::levels);
  for (Graph::Id id = 0; id < graph.size(); ++id) {
    const Value& y = graph[id];
    if (y.is_constant() || y.as<ReadFrames>() || is_widened_bytes(y)) continue;
    Distance& distance = distances[id];
    if (y.as<Dequantize>()) {
      distance = Distance::deep;
      continue;
    }
    if (y.as<Input>() && y.dtype() == DType::f32) distance = Distance::linear;
    if (!is_linear(y))
      distance =
          y.as<Conv>() || y.as<ConvTranspose>() || y.as<MatMul>() || y.as<Attention>() ? Distance::deep : Distance::raw;
    for (const Graph::Id operand : graph.operands(id)) distance = std::max(distance, distances[operand]);
    if (distance == Distance::linear && changes_contrast(y)) distance = Distance::raw;
  }
  return distances;
}

OutlierPlan::OutlierPlan(const Graph& graph, const Fusion& fusion, const Kernels& kernels)
    : distances_(distances_in(graph)), looks_(graph.size()), harmed_(graph.size()) {
  const auto is_place_to_look = [&](Graph::Id id) {
    const Value& y = graph[id];
    if (y.as<ReadFrames>()) return true;
    const Fusion::Group* group = fusion.group_of(id);
    const bool is_stored = !only_moves(y) && (group == nullptr || group->result() == id);
    return y.dtype() == DType::f32 && (y.as<Input>() || (distances_[id] == Distance::raw && is_stored));
  };

  // How far the layers that follow would spread an outlier in each value.
  std::vector<OutlierReach> reach(graph.size(), OutlierReach::none);
  int64_t largest = 0;
  for (Graph::Id id = graph.size() - 1; id >= 0; --id) {
    const Value& y = graph[id];
    if (y.is_constant() || y.elements() == 0 || !is_float(y.dtype())) continue;
    const OutlierReach own = reach_of_outliers(y, kernels);
    harmed_[id] = own != OutlierReach::none;
    const OutlierReach worst = std::max(reach[id], own);
    // A softmax turns attention's masks of minus infinity into zeros, and otherwise gives NaN to a whole line.
    const bool has_softmax = y.as<Softmax>() || y.as<Attention>();
    if (worst == OutlierReach::none || (has_softmax && worst == OutlierReach::inside_window)) continue;
    looks_[id] = is_place_to_look(id);
    if (!looks_[id]) {
      for (const Graph::Id operand : graph.operands(id)) reach[operand] = std::max(reach[operand], worst);
    } else if (y.elements() > largest && y.rank() > 1) {
      largest = y.elements();
      images_ = y.dim(0);
    }
  }
  if (images_ > 1) separate_ = find_separate_images(graph, images_);
}

}  // namespace tercel::cpu
