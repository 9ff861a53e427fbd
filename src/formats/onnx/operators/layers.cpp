// Convolution, pooling and normalisation.

#include <algorithm>

#include "formats/onnx/operators/arguments.h"
#include "formats/onnx/operators/families.h"
#include "lowering/compose/arithmetic.h"
#include "lowering/compose/layout.h"
#include "lowering/compose/windows.h"

namespace tercel::onnx {
namespace {

using namespace compose;

int64_t groups_of(Node& node) { return node.get<int64_t>("group", 1); }

double epsilon_of(Node& node) { return node.get<double>("epsilon", 1e-5F); }

Dims spatial_axes(const Value& x) { return axes_from(2, x.rank()); }

Value lower_conv(Node& node) {
  return convolution(node.input(0), node.input(1), optional_input(node, 2), sliding_of(node), groups_of(node));
}

Value lower_conv_transpose(Node& node) {
  const Value x = node.input(0);
  Shape lengths = dims(node, "output_shape");
  // Some exporters put the batch and the channels in too.
  if (lengths.rank() == x.rank() && x.rank() > 2) lengths = subrange(lengths, 2, x.rank());
  return transposed_convolution(x, node.input(1), optional_input(node, 2), sliding_of(node), groups_of(node),
                                {dims(node, "output_padding"), lengths});
}

Value lower_col2im(Node& node) {
  Sliding sliding = sliding_of(node);
  sliding.sizes = to_dims(node.integers(2));
  return fold_patches(node.input(0), to_dims(node.integers(1)), sliding);
}

/// The same windows, with what overhangs declared as padding.
Sliding with_overhang_padded(const Sliding& sliding, const Shape& lengths) {
  Sliding padded{sliding.sizes, sliding.strides, sliding.dilations};
  for (const Window& window : windows_on(lengths, sliding)) {
    padded.before.push_back(window.before);
    padded.after.push_back(window.after);
  }
  return padded;
}

Value lower_average_pool(Node& node) {
  const Value x = node.input(0);
  const Sliding sliding = pooling_of(node);
  // Under ceil_mode, ONNX's reference counts what overhangs as padding, and PyTorch does not. Exported models need
  // PyTorch's meaning, but it has no dilated averages, so those keep ONNX's.
  const bool dilated = std::ranges::any_of(sliding.dilations, [](int64_t dilation) { return dilation > 1; });
  return average_pool(x, dilated ? with_overhang_padded(sliding, spatial_shape(x)) : sliding,
                      flag(node, "count_include_pad"));
}

Lowered lower_max_pool(Node& node) {
  const Value x = node.input(0);
  const Sliding sliding = pooling_of(node);
  if (!node.wants_output(1)) return max_pool(x, sliding);

  const Shape lengths = spatial_shape(x);
  Value places = max_pool_places(x, sliding);
  if (flag(node, "storage_order")) {
    const Dims reversed = reversed_axes(lengths.rank());
    const Value column_major = transpose(reshape(iota(lengths.elements()), permuted(lengths, reversed)), reversed);
    places = gather(flat(column_major), places, 0);
  }
  const Value planes = reshape(iota(table_size(elements_between(x, 0, 2))), subrange(x.shape(), 0, 2));
  return {max_pool(x, sliding), aligned_at(planes, 0, x.rank()) * static_cast<double>(lengths.elements()) + places};
}

Value lower_lp_pool(Node& node) {
  const Value x = node.input(0);
  const auto p = static_cast<double>(node.get<int64_t>("p", 2));
  require(p > 0, "there is no norm of order {}", p);
  return power(sum_pool(power(abs(x), scalar_like(p, x)), pooling_of(node)), scalar_like(1 / p, x));
}

Value lower_global_pool(Node& node, ReduceKind kind) {
  const Value x = node.input(0);
  return reduce(kind, x, spatial_axes(x));
}

Value lower_global_lp_pool(Node& node) {
  const Value x = node.input(0);
  return lp_norm(x, spatial_axes(x), static_cast<double>(node.get<int64_t>("p", 2)));
}

Lowered lower_batch_norm(Node& node) {
  const Value x = node.input(0);
  if (!flag(node, "training_mode")) {
    return batch_norm(x, node.input(1), node.input(2), node.input(3), node.input(4), epsilon_of(node));
  }
  const Dims axes = joined({0}, spatial_axes(x));
  const Value batch_mean = flat(mean(x, axes));
  const Value batch_variance = flat(variance(x, axes));
  const Value y = batch_norm(x, node.input(1), node.input(2), batch_mean, batch_variance, epsilon_of(node));
  const double momentum = node.get<double>("momentum", 0.9F);
  const auto updated = [&](size_t index, const Value& current) {
    const Value old = node.input(index);
    return narrowed(old * momentum + cast(current, old.dtype()) * (1 - momentum), node.exact_input(index).dtype());
  };
  return Lowered::exactly(
      {narrowed(y, node.exact_input(0).dtype()), updated(3, batch_mean), updated(4, batch_variance)});
}

Value lower_instance_norm(Node& node) {
  const Value x = node.input(0);
  return scale_channels(normalize(x, spatial_axes(x), epsilon_of(node)), node.input(1), node.input(2));
}

Value lower_group_norm(Node& node) {
  const Value x = node.input(0);
  const int64_t groups = node.get<int64_t>("num_groups");
  const Value normalized = group_norm(x, groups, epsilon_of(node));
  // Before operator set 21, the scale and the bias had an element for each group.
  const auto parameter = [&](size_t index) {
    const Value given = node.input(index);
    return given.elements() == groups ? repeat_each(given, 0, x.dim(1) / groups) : given;
  };
  return scale_channels(normalized, parameter(1), parameter(2));
}

Lowered lower_layer_norm(Node& node) {
  const Value x = node.input(0);
  const Dims axes = axes_from(node.get<int64_t>("axis", -1), x.rank());
  Value y = normalize(x, axes, epsilon_of(node)) * node.input(1);
  if (node.has_input(2)) y = y + node.input(2);
  if (!node.wants_output(1) && !node.wants_output(2)) return y;
  const DType stash = to_dtype(node.get<int64_t>("stash_type", 1));
  return Lowered::exactly({narrowed(y, node.exact_input(0).dtype()), narrowed(mean(x, axes), stash),
                           narrowed(1 / sqrt(variance(x, axes) + epsilon_of(node)), stash)});
}

Lowered lower_rms_norm(Node& node) {
  const Value x = node.input(0);
  const Value scale = node.input(1);
  const Value normalized = rms_norm(x, axes_from(node.get<int64_t>("axis", -1), x.rank()), epsilon_of(node));
  return Lowered::exactly({narrowed(cast(normalized, scale.dtype()) * scale, node.exact_input(1).dtype())});
}

Value lower_mean_variance_norm(Node& node) {
  // Before operator set 9 it had two flags in place of `axes`.
  const Dims usual = flag(node, "across_channels") ? Dims{0, 1, 2, 3} : Dims{0, 2, 3};
  const Dims axes = node.has("axes") ? dims(node, "axes") : usual;
  const Value x = node.input(0);
  if (!flag(node, "normalize_variance", true)) return x - reduce(ReduceKind::mean, x, resolve_axes(axes, x.rank()));
  return standardize(x, axes, node.get<double>("epsilon", 1e-9F));
}

Value lower_lp_norm(Node& node) {
  const Value x = node.input(0);
  const Value norm = lp_norm(x, {node.get<int64_t>("axis", -1)}, static_cast<double>(node.get<int64_t>("p", 2)));
  return masked(not_equal(norm, scalar_like(0, x)), x / norm);
}

Value lower_lrn(Node& node) {
  const int64_t size = node.get<int64_t>("size");
  return local_response_norm(node.input(0), size, node.get<double>("alpha", 1e-4F) / static_cast<double>(size),
                             node.get<double>("beta", 0.75), node.get<double>("bias", 1));
}

}  // namespace

void add_layers(OperatorTable& table) {
  table.add("AveragePool", lower_average_pool);
  table.add("BatchNormalization", lower_batch_norm);
  table.add("Col2Im", lower_col2im);
  table.add("Conv", lower_conv);
  table.add("ConvTranspose", lower_conv_transpose);
  table.add("GlobalAveragePool", [](Node& node) { return lower_global_pool(node, ReduceKind::mean); });
  table.add("GlobalLpPool", lower_global_lp_pool);
  table.add("GlobalMaxPool", [](Node& node) { return lower_global_pool(node, ReduceKind::max); });
  table.add("GroupNormalization", lower_group_norm);
  table.add("InstanceNormalization", lower_instance_norm);
  table.add("LRN", lower_lrn);
  table.add("LayerNormalization", lower_layer_norm);
  table.add("LpNormalization", lower_lp_norm);
  table.add("LpPool", lower_lp_pool);
  table.add("MaxPool", lower_max_pool);
  table.add("MeanVarianceNormalization", lower_mean_variance_norm);
  table.add("RMSNormalization", lower_rms_norm);
}

}  // namespace tercel::onnx
