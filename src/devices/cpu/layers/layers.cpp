#include "devices/cpu/layers/layers.h"

#include <cmath>

#include "devices/cpu/layers/packed_weights.h"
#include "devices/cpu/layers/patches.h"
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

/// For a window on each channel by itself, with the channels in the lanes.
bool is_planar_quicker(const Value& value, int64_t taps, const Kernels& kernels) {
  if (2 * value.dim(3) >= kernels.lanes) return false;
  constexpr double kPixel = 4;
  return planar_cost(value, kernels) < (kPixel + 1.5 * taps) * extent_of(value.shape()).pixels();
}

/// For each pixel of a direct convolution. A tile of few vectors waits on its loads, and a shallow one spends much of
/// its time on starting and ending.
double slim_pixel_cost(const Value& conv, const Grouping& grouping, const Kernels& kernels) {
  constexpr double kLoad = 0.35;
  constexpr double kPixel = 6;
  const Conv& op = *conv.as<Conv>();
  const int64_t depth = op.rows.size * op.columns.size * grouping.inputs;
  const int terms =
      gains_by_folding(depth, Patches::adjacent_columns(op, grouping.inputs), grouping.outputs, kernels) ? 2 : 1;
  const double vectors = ceil_div(terms * kernels.padded(grouping.outputs), kernels.lanes);
  return depth * (vectors + kLoad / vectors) / terms + kPixel;
}

MakeLayer method_for(const Value& conv, const Kernels& kernels, bool is_first) {
  const int64_t taps = conv.operand(1).dim(2) * conv.operand(1).dim(3);
  if (is_depthwise(conv)) return is_planar_quicker(conv, taps, kernels) ? make_planar : make_depthwise_conv;
  // Only plain products keep sums of integers exact.
  if (holds_integers(conv.operand(1))) return make_direct_conv;

  const Grouping grouping(conv, kernels);
  const Stack stack(conv);
  const double pixels = stack.extent().pixels();
  const double depth = static_cast<double>(taps) * grouping.inputs;
  const double vectors = ceil_div(grouping.outputs, kernels.lanes);
  const double plain = product_cost(depth * kernels.padded(grouping.outputs) / kernels.lanes, pixels);
  const double skipping = product_cost(depth * vectors, pixels * skipping_share(conv, kernels));

  std::pair<double, MakeLayer> best{std::min(plain, skipping), make_direct_conv};
  const auto consider = [&](double cost, MakeLayer method) {
    if (cost < best.first) best = {cost, method};
  };
  if (gains_by_pairs(conv, kernels)) consider(plain * kernels.paired.cost, make_paired_conv);
  consider(best_winograd(conv, kernels, is_first).cost, make_winograd_conv);
  consider(polyphase_cost(conv, kernels), make_polyphase_conv);
  if (kernels.narrow.are_allowed && conv.as<Conv>()->groups == 1)
    consider(narrow_conv_cost(conv, kernels), make_narrow_conv);
  if (vectors <= 2) {
    if (best.second == make_direct_conv)
      best.first = std::max(best.first, pixels * slim_pixel_cost(conv, grouping, kernels));
    consider(planar_cost(conv, kernels) * stack.images / grouping.count, make_planar);
  }
  return best.second;
}

std::unique_ptr<Layer> make_float_pool(LayerSite& site) {
  const Pool& op = *site.value().as<Pool>();
  return is_planar_quicker(site.value(), op.rows.size * op.columns.size, site.kernels()) ? make_planar(site)
                                                                                         : make_pool(site);
}

OutlierReach reach_in(MakeLayer method, const Value& conv, const Kernels& kernels) {
  if (method == make_paired_conv || method == make_narrow_conv) return OutlierReach::inside_window;
  const bool merges_groups = method == make_direct_conv && Grouping(conv, kernels).merged > 1;
  return method == make_winograd_conv || method == make_polyphase_conv || merges_groups ? OutlierReach::outside_window
                                                                                        : OutlierReach::none;
}

std::unique_ptr<Layer> make_conv(LayerSite& site) {
  return method_for(site.value(), site.kernels(), site.is_first_product())(site);
}

MakeLayer find_conv(const Value& conv) {
  if (conv.operand(1).is_constant() && conv.operand(2).is_constant()) return make_conv;
  return suits_planes(conv) ? make_planar : nullptr;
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
  if (!value.as<Conv>() || value.dtype() != DType::f32 || find_layer(value) != make_conv) return OutlierReach::none;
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
  // Some recurrent cells have no extra weights.
  if (!value.as<Recur>() && std::ranges::any_of(value.operands(), is_empty)) return nullptr;
  if (value.operand(0).dtype() == DType::u8) return find_layer_of_codes(value);
  if (const auto* op = value.as<TopK>(); op != nullptr && value.operand(0).dtype() == DType::f32)
    return value.operand(0).dim(op->axis) <= std::numeric_limits<std::int32_t>::max() ? make_top_k : nullptr;
  if (value.dtype() != DType::f32) return nullptr;
  const auto along = [&](const Dims& axes) {
    return are_consecutive(axes, value.operand(0).shape()) ? make_lines : nullptr;
  };

  if (value.as<Conv>()) return find_conv(value);
  if (value.as<MatMul>()) return make_matmul;
  if (value.as<Attention>()) return make_attention;
  if (value.as<Blend>()) return value.operand(1).dtype() == DType::f32 ? make_blend : nullptr;
  if (value.as<Pool>()) return make_float_pool;
  if (value.as<ReadFrames>()) return make_frame_reader;
  if (value.as<Recur>()) return suits_recurrence(value) ? make_recurrence : nullptr;
  if (value.as<Softmax>()) return make_lines;
  if (const auto* op = value.as<Normalize>()) return along(op->axes);
  if (const auto* op = value.as<Reduce>()) return op->kind != ReduceKind::product ? along(op->axes) : nullptr;
  return value.as<Resample>() && is_one_resampling(value) ? make_resample : nullptr;
}

Layer::Traits conv_traits(const LayerSite& site, const Stack& stack, std::string kernel, const Epilogue& epilogue) {
  const Value& conv = site.value();
  const int64_t lanes = site.kernels().lanes;
  return {.kernel = with_steps(std::move(kernel), epilogue),
          .grain = stack.has_seams ? Extent{stack.result.rows, stack.result.columns, lanes} : Extent{1, 1, lanes},
          .flops = 2.0 * stack.extent().pixels() * conv.operand(1).elements(),
          .is_local = !stack.has_seams,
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
