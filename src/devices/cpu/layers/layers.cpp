#include "devices/cpu/layers/layers.h"

#include <cmath>

#include "devices/cpu/layers/packed_weights.h"
#include "passes/rewrite.h"

namespace tercel::cpu {
namespace {

/// Whether ascending axes have none between them but those of size 1.
bool are_consecutive(const Dims& axes, const Shape& shape) {
  if (axes.rank() == 0) return false;
  for (int64_t axis = axes[0]; axis < axes[-1]; ++axis) {
    if (shape[axis] > 1 && !contains(axes, axis)) return false;
  }
  return true;
}

MakeLayer method_for(const Value& conv, const Kernels& kernels, bool is_first) {
  if (is_depthwise(conv) && conv.dim(3) > 1) return make_depthwise_conv;
  // Only plain products keep sums of integers exact.
  if (holds_integers(conv.operand(1))) return make_direct_conv;
  const Grouping grouping(conv, kernels);
  const int64_t taps = conv.operand(1).dim(2) * conv.operand(1).dim(3);
  const double weight_vectors =
      static_cast<double>(taps) * grouping.inputs * kernels.padded(grouping.outputs) / kernels.lanes;
  const double direct = product_cost(weight_vectors, extent_of(conv.shape()).pixels());
  const double winograd = best_winograd(conv, kernels, is_first).cost;
  const bool pairs = gains_by_pairs(conv, kernels);
  const double wide = std::min(winograd, direct * (pairs ? kernels.paired.cost : 1));
  if (kernels.narrow.are_allowed && conv.as<Conv>()->groups == 1 && narrow_conv_cost(conv, kernels) < wide)
    return make_narrow_conv;
  if (winograd < direct) return make_winograd_conv;
  return pairs ? make_paired_conv : make_direct_conv;
}

OutlierReach reach_in(MakeLayer method, const Value& conv, const Kernels& kernels) {
  if (method == make_paired_conv || method == make_narrow_conv) return OutlierReach::inside_window;
  const bool merges_groups = method == make_direct_conv && Grouping(conv, kernels).merged > 1;
  return method == make_winograd_conv || merges_groups ? OutlierReach::outside_window : OutlierReach::none;
}

std::unique_ptr<Layer> make_conv(LayerSite& site) {
  return method_for(site.value(), site.kernels(), site.is_first_product())(site);
}

bool is_one_resampling(const Value& value) {
  const Dims& axes = value.as<Resample>()->axes;
  return (axes.rank() == 1 || (axes.rank() == 2 && std::abs(axes[0] - axes[1]) == 1)) && value.rank() < Shape::kMaxRank;
}

/// For an operator whose first operand is u8.
MakeLayer find_layer_of_codes(const Value& value) {
  if (value.as<Conv>()) return suits_integer_depthwise(value) ? make_integer_depthwise_conv : make_integer_conv;
  if (value.as<MatMul>()) return value.dtype() == DType::i32 ? make_integer_matmul : nullptr;
  if (const auto* op = value.as<Reduce>()) {
    const bool is_across =
        op->widens && subrange(value.shape(), static_cast<int>(op->axes[-1]) + 1, value.rank()).elements() > 1;
    const bool fits = value.operand(0).elements() / value.elements() < 1 << 23;
    return is_across && fits && are_consecutive(op->axes, value.operand(0).shape()) ? make_lines : nullptr;
  }
  if (const auto* op = value.as<Pool>()) return op->kind == ReduceKind::max ? make_pool : nullptr;
  return value.as<Resample>() && is_one_resampling(value) ? make_resample : nullptr;
}

}  // namespace

OutlierReach reach_of_outliers(const Value& value, const Kernels& kernels) {
  if (!value.as<Conv>() || value.dtype() != DType::f32 || find_layer(value) == nullptr) return OutlierReach::none;
  if (value.as<Conv>()->lacks_taps()) return OutlierReach::outside_window;
  const auto reach = [&](bool is_first) { return reach_in(method_for(value, kernels, is_first), value, kernels); };
  return kernels.narrow.are_allowed ? std::max(reach(false), reach(true)) : reach(false);
}

double product_cost(double weight_vectors, double rows) {
  // A vector of weights arrives from memory in the time of about this many products, which go on meanwhile.
  constexpr double kFetch = 10;
  return weight_vectors * std::hypot(rows, kFetch);
}

double integer_product_cost(double weight_vectors, double rows, const DotKernels& dots, int lanes) {
  return weight_vectors * std::hypot(rows * dots.cost, 1.5 * lanes);
}

MakeLayer find_layer(const Value& value) {
  const auto is_empty = [](const Value& operand) { return operand.elements() == 0; };
  if (value.is_constant() || value.operands().empty() || is_empty(value)) return nullptr;
  if (std::ranges::any_of(value.operands(), is_empty)) return nullptr;
  if (value.operand(0).dtype() == DType::u8) return find_layer_of_codes(value);
  if (value.dtype() != DType::f32) return nullptr;
  const auto along = [&](const Dims& axes) {
    return are_consecutive(axes, value.operand(0).shape()) ? make_lines : nullptr;
  };

  if (value.as<Conv>()) return value.operand(1).is_constant() && value.operand(2).is_constant() ? make_conv : nullptr;
  if (value.as<MatMul>()) return make_matmul;
  if (value.as<Pool>()) return make_pool;
  if (value.as<ReadFrames>()) return make_frame_reader;
  if (value.as<Recur>()) return is_usual_recurrence(value) ? make_recurrence : nullptr;
  if (value.as<Softmax>()) return make_lines;
  if (const auto* op = value.as<Normalize>()) return along(op->axes);
  if (const auto* op = value.as<Reduce>()) return op->kind != ReduceKind::product ? along(op->axes) : nullptr;
  return value.as<Resample>() && is_one_resampling(value) ? make_resample : nullptr;
}

Layer::Traits conv_traits(const LayerSite& site, std::string kernel, const Epilogue& epilogue) {
  const Value& conv = site.value();
  return {.kernel = with_steps(std::move(kernel), epilogue),
          .grain = {1, 1, site.kernels().lanes},
          .flops = 2.0 * extent_of(conv.shape()).pixels() * conv.operand(1).elements(),
          .is_local = true,
          .rows = conv.as<Conv>()->rows,
          .columns = conv.as<Conv>()->columns,
          .spent_operands = epilogue.spent_operands()};
}

std::string with_steps(std::string kernel, const Epilogue& epilogue) {
  return epilogue.names().empty() ? std::move(kernel) : std::move(kernel) + " + " + epilogue.names();
}

std::string describe(const Window& rows, const Window& columns) {
  std::string text = std::to_string(rows.size) + 'x' + std::to_string(columns.size);
  return columns.stride > 1 ? text + '/' + std::to_string(columns.stride) : text;
}

}  // namespace tercel::cpu
