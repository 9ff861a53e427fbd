#include "devices/cuda/plan/layouts.h"

#include <algorithm>
#include <set>

#include "devices/cuda/layers/heads.h"
#include "passes/rewrite.h"

namespace tercel::cuda {
namespace {

Value patches_as_rows(const Site& site) {
  const Value& y = site.value;
  const auto* op = y.as<Conv>();
  if (op == nullptr || op->groups != 1 || !is_float(y.dtype())) return {};
  const Value& x = y.operand(0);
  const auto tiles = [&](const Window& window, int axis) {
    return window == Window{window.size, window.size} && x.dim(axis) % window.size == 0;
  };
  const int64_t depth = y.operand(1).elements() / y.dim(3);
  // A convolution gathers shallower patches in less time than the copy takes.
  constexpr int64_t kLeastDepth = 256;
  if (!tiles(op->rows, 1) || !tiles(op->columns, 2) || x.dim(3) > 4 || depth < kLeastDepth) return {};
  const Value grid = reshape(x, {x.dim(0), y.dim(1), op->rows.size, y.dim(2), op->columns.size, x.dim(3)});
  const Value patches = reshape(transpose(grid, {0, 1, 3, 5, 2, 4}), with_dim(y.shape(), 3, depth));
  return {Conv(), {patches, reshape(y.operand(1), {y.dim(3), depth, 1, 1}), y.operand(2)}};
}

Value rows_as_patches(const Site& site) {
  const Value& y = site.value;
  const auto* op = y.as<ConvTranspose>();
  const auto tiles = [](const Window& window) { return window == Window{window.size, window.size}; };
  if (op == nullptr || op->groups != 1 || !is_float(y.dtype()) || !tiles(op->rows) || !tiles(op->columns)) return {};
  const Value& x = y.operand(0);
  const Shape patch{op->rows.size, op->columns.size, y.dim(3)};
  const Value weights = reshape(transpose(y.operand(1), {2, 3, 1, 0}), {patch.elements(), x.dim(3), 1, 1});
  const Value rows(Conv(), {x, weights, reshape(broadcast(y.operand(2), patch), {patch.elements()})});
  return reshape(transpose(reshape(rows, joined(subrange(x.shape(), 0, 3), patch)), {0, 1, 3, 2, 4, 5}), y.shape());
}

bool moves_nothing(const Value& transposed) {
  Dims moved;
  for (const int64_t axis : transposed.as<Transpose>()->order) {
    if (transposed.operand(0).dim(static_cast<int>(axis)) > 1) moved.push_back(axis);
  }
  return std::ranges::is_sorted(moved);
}

bool reorders_rows(const Value& y) { return y.as<Transpose>() && y.as<Transpose>()->order[-1] == y.rank() - 1; }

/// Whether each row of the result, along its last axis, is made from that row of the first operand alone.
bool works_row_by_row(const Value& y) {
  if (y.is_constant() || y.rank() == 0) return false;
  if (y.as<Reshape>()) return y.operand(0).rank() > 0 && y.dim(-1) == y.operand(0).dim(-1);
  if (y.as<Binary>()) return y.shape() == y.operand(0).shape() && is_per_channel(y.operand(1));
  return y.as<Unary>() || y.as<Cast>() || is_pointwise(y);
}

class LayoutRules {
 public:
  Value operator()(const Site& site) {
    const Value& y = site.value;
    const Value better = !y.as<Transpose>() ? step_before_reshape(y)
                         : moves_nothing(y) ? reshape(y.operand(0), y.shape())
                                            : cancel_transposes(y);
    if (site.has_several_users) {
      // A reshape of a reshape goes straight to the source.
      const Value& latest = better ? better : y;
      shared_.insert(latest.fingerprint());
      if (latest.as<Reshape>()) shared_.insert(latest.operand(0).fingerprint());
    }
    return better;
  }

 private:
  bool is_shared(const Value& value) const { return shared_.contains(value.fingerprint()); }

  /// transpose(f(its inverse(x))) -> f(x), as when tokens and batch change places around a transformer's layers.
  Value cancel_transposes(const Value& y) const {
    constexpr size_t kMostSteps = 16;
    std::vector<Value> steps;
    Value source = y.operand(0);
    for (; steps.size() < kMostSteps && works_row_by_row(source) && !is_shared(source);
         source = steps.back().operand(0))
      steps.push_back(source);
    if (!reorders_rows(y) || !reorders_rows(source) ||
        source.as<Transpose>()->order != inverted(y.as<Transpose>()->order) ||
        with_dim(source.shape(), -1, 1) != with_dim(y.operand(0).shape(), -1, 1)) {
      return {};
    }
    Value x = reshape(source.operand(0), source.shape());
    std::ranges::reverse(steps);
    for (const Value& step : steps) {
      x = step.as<Reshape>() ? reshape(x, step.shape()) : with_first_operand(step.op(), step, x);
      x.attribute_to(step.origin());
    }
    return reshape(x, y.shape());
  }

  /// step(reshape(x), other) -> reshape(step(x, reshape(other)))
  Value step_before_reshape(const Value& y) const {
    if (!y.as<Unary>() && !y.as<Binary>() && !y.as<Cast>()) return {};
    for (const Value& reshaped : y.operands()) {
      if (!reshaped.as<Reshape>() || reshaped.is_constant() || reshaped.shape() != y.shape()) continue;
      const Value& x = reshaped.operand(0);
      if (x.as<Input>() || is_shared(reshaped) || is_shared(x)) continue;
      std::vector<Value> operands;
      for (const Value& operand : y.operands()) {
        if (operand.shape() == y.shape()) {
          operands.push_back(reshape(operand, x.shape()));
        } else if (operand.elements() == 1) {
          operands.push_back(reshape(operand, {}));
        } else if (is_per_channel(operand) && x.rank() > 0 && x.dim(-1) == y.dim(-1)) {
          operands.push_back(reshape(operand, {y.dim(-1)}));
        }
      }
      if (operands.size() != y.operands().size()) continue;
      const Value step(y.op(), operands);
      step.attribute_to(y.origin());
      if (role_of(step) == Fusion::Role::step) return reshape(step, y.shape());
    }
    return {};
  }

  std::set<Fingerprint> shared_;
};

}  // namespace

Graph patches_as_products(Graph graph) {
  static constexpr Rule kRules[] = {patches_as_rows, rows_as_patches};
  return rewrite(std::move(graph), kRules);
}

Graph fuse_across_layouts(Graph graph) {
  LayoutRules rules;
  return rewrite(std::move(graph), [&](const Site& site) { return rules(site); });
}

}  // namespace tercel::cuda
