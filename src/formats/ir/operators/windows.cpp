// Convolution and pooling.

#include "lowering/compose/windows.h"

#include "base/elements.h"
#include "base/memory_budget.h"
#include "formats/ir/operators/families.h"
#include "formats/ir/operators/sliding.h"
#include "lowering/compose/arithmetic.h"
#include "lowering/compose/layout.h"

namespace tercel::ir {
namespace {

using namespace compose;

/// A grouped convolution's weights have an axis of their own for the groups, in front.
struct Filters {
  Filters(const Value& given, bool grouped) : weights(given) {
    if (!grouped) return;
    require(given.rank() >= 4, "{} are not the weights of groups", given);
    groups = given.dim(0);
    weights = reshape(given, joined({elements_between(given, 0, 2)}, subrange(given.shape(), 2, given.rank())));
  }

  Value weights;
  int64_t groups = 1;
};

template <bool kGrouped>
Lowered convolve(NodeLowering& node, Data data) {
  const auto [weights, groups] = Filters(node.input(1), kGrouped);
  return convolution(node.input(0), weights, {}, dilated_sliding_of(data), groups);
}

template <bool kGrouped>
Lowered convolve_transposed(NodeLowering& node, Data data) {
  const Value x = node.input(0);
  const auto [weights, groups] = Filters(node.input(1), kGrouped);
  Sliding sliding = dilated_sliding_of(data);
  const Dims extra = data.dims("output_padding");
  if (!node.has_input(2)) {
    sliding.auto_pad = AutoPad::none;  // With no size to aim at, it means no padding.
    return transposed_convolution(x, weights, {}, sliding, groups, {extra});
  }
  const Shape lengths = dims_of(node, 2);
  if (sliding.auto_pad != AutoPad::none) {
    // Here OpenVINO puts the odd element on the other side from the one that it names.
    sliding.auto_pad = sliding.auto_pad == AutoPad::same_upper ? AutoPad::same_lower : AutoPad::same_upper;
    return transposed_convolution(x, weights, {}, sliding, groups, {extra, lengths});
  }

  // The stated padding places the start, and the stated size the end.
  sliding.after = {};
  const Value y = transposed_convolution(x, weights, {}, sliding, groups);
  require(lengths.rank() == y.rank() - 2, "output shape {} does not fit {}", lengths, x);
  Dims missing{0, 0};
  for (const int64_t length : lengths) missing.push_back(table_size(length) - y.dim(missing.rank()));
  return pad_or_crop(y, filled(y.rank(), 0), missing);
}

Sliding pooling_of(Data data, bool dilates) {
  Sliding sliding = dilates ? dilated_sliding_of(data) : sliding_of(data);
  sliding.sizes = data.dims("kernel");
  if (sliding.auto_pad != AutoPad::none) return sliding;
  sliding.overhang = data.choice<Overhang>(
      "rounding_type",
      {{"floor", Overhang::drop}, {"ceil", Overhang::keep}, {"ceil_torch", Overhang::keep_if_it_starts_inside}});
  return sliding;
}

Lowered pool_largest(NodeLowering& node, Data data) {
  const Value x = node.input(0);
  const Sliding sliding = pooling_of(data, node.version() >= 8);
  if (node.output_count() < 2) return max_pool(x, sliding);

  // Places are counted row-major over the axes from `axis` on.
  const int axis = resolve_axis(data.integer("axis", 0), x.rank());
  const int64_t area = spatial_shape(x).elements();
  const Value plane = positions_along(0, x.rank(), x.dim(0)) * x.dim(1) + positions_along(1, x.rank(), x.dim(1));
  const Value places = binary(BinaryKind::mod, plane * area + max_pool_places(x, sliding),
                              scalar(elements_between(x, axis, x.rank()), DType::i64));
  return {max_pool(x, sliding), cast(places, data.dtype("index_element_type", "i64"))};
}

Lowered pool_mean(NodeLowering& node, Data data) {
  const Sliding sliding = pooling_of(data, node.version() >= 16);
  const bool padding_counts = !data.flag("exclude-pad", data.flag("exclude_pad"));
  const auto pads = [](const Dims& amounts) { return amounts != filled(amounts.rank(), 0); };
  if (!padding_counts || !(pads(sliding.before) || pads(sliding.after))) {
    return average_pool(node.input(0), sliding, padding_counts);
  }
  // Once there is padding that counts, OpenVINO counts what overhangs it too.
  return sum_pool(node.input(0), sliding) * (1 / static_cast<double>(sliding.sizes.elements()));
}

/// An axis cut into `count` runs, which overlap where they do not divide it. Both tables are [count, taps], and a run
/// that is shorter than the longest repeats its last element with no weight.
struct Bins {
  Bins(int64_t length, int64_t count) {
    require(table_size(length) >= 1 && table_size(count) >= 1, "cannot pool {} elements into {}", length, count);
    const int64_t taps = length % count == 0 ? length / count : length / count + 2;
    require_room(count * taps, 2 * (sizeof(std::int32_t) + sizeof(float)));
    std::vector<std::int32_t> places;
    std::vector<float> shares;
    for (int64_t bin = 0; bin < count; ++bin) {
      const int64_t start = bin * length / count;
      const int64_t size = ceil_div((bin + 1) * length, count) - start;
      for (int64_t tap = 0; tap < taps; ++tap) {
        places.push_back(static_cast<std::int32_t>(start + std::min(tap, size - 1)));
        shares.push_back(tap < size ? 1 / static_cast<float>(size) : 0);
      }
    }
    indices = literal(to_tensor(places, {count, taps}));
    weights = literal(to_tensor(shares, {count, taps}));
  }

  Value indices;
  Value weights;
};

Shape pooled_lengths(const NodeLowering& node) {
  const Shape lengths = dims_of(node, 1);
  require(lengths.rank() == spatial_shape(node.input(0)).rank(), "cannot pool {} to {}", node.input(0), lengths);
  return lengths;
}

Lowered adaptive_mean(NodeLowering& node, Data /*data*/) {
  const Value x = node.input(0);
  const Shape lengths = pooled_lengths(node);
  if (lengths.elements() == 1) return mean(x, axes_from(2, x.rank()));
  Dims axes;
  std::vector<Value> operands{x};
  for (int axis = 2; axis < x.rank(); ++axis) {
    if (lengths[axis - 2] == x.dim(axis)) continue;
    const Bins bins(x.dim(axis), lengths[axis - 2]);
    axes.push_back(axis);
    operands.insert(operands.end(), {bins.indices, bins.weights});
  }
  return axes.rank() == 0 ? x : Value(Resample{axes}, operands);
}

Lowered adaptive_largest(NodeLowering& node, Data data) {
  const Value x = node.input(0);
  const Shape lengths = pooled_lengths(node);
  const int rank = lengths.rank();
  Value places = scalar(0, DType::i64);
  for (int axis = 0; axis < rank; ++axis) {
    const Value indices = cast(Bins(x.dim(2 + axis), lengths[axis]).indices, DType::i64);
    const Shape apart = with_dim(with_dim(filled(2 * rank, 1), axis, indices.dim(0)), rank + axis, indices.dim(1));
    places = places * x.dim(2 + axis) + reshape(indices, apart);
  }
  places = flatten(places, rank);
  const Value patches = gather(reshape(x, {x.dim(0), x.dim(1), spatial_shape(x).elements()}), places, 2);
  const Value best = gather_elements(broadcast(places, patches.shape()), arg_extreme(patches, 3, true), 3);
  const Shape shape = joined(subrange(x.shape(), 0, 2), lengths);
  const Value largest = lengths.elements() == 1 ? reduce(ReduceKind::max, x, axes_from(2, x.rank()))
                                                : reduce(ReduceKind::max, patches, {3});
  return {reshape(largest, shape), cast(reshape(best, shape), data.dtype("index_element_type", "i64"))};
}

Lowered extract_patches(NodeLowering& node, Data data) {
  Value x = node.input(0);
  require(x.rank() == 4, "expected pictures, got {}", x);
  Sliding sliding = sliding_of(data);
  sliding.sizes = data.dims("sizes");
  sliding.dilations = data.dims("rates");
  const std::vector<Window> windows = windows_on(spatial_shape(x), sliding);
  for (int axis = 3; axis >= 2; --axis) {
    const Window& window = windows[axis - 2];
    const Value places = positions_along(0, 2, window.size) * window.dilation +
                         positions_along(1, 2, window.positions(x.dim(axis))) * window.stride;
    x = gather(pad_axis(x, axis, window.before, window.after), places, axis);
  }
  const Value patches = transpose(x, {0, 2, 4, 1, 3, 5});
  return reshape(patches, {x.dim(0), elements_between(patches, 1, 4), x.dim(3), x.dim(5)});
}

Lowered fold_columns(NodeLowering& node, Data data) {
  const Value x = node.input(0);
  Sliding sliding = dilated_sliding_of(data);
  sliding.sizes = dims_of(node, 2);
  if (x.rank() == 2) return squeeze(fold_patches(unsqueeze(x, {0}), dims_of(node, 1), sliding), {0});
  return fold_patches(x, dims_of(node, 1), sliding);
}

}  // namespace

void add_windows(OperatorTable& table) {
  table.add("AdaptiveAvgPool", adaptive_mean);
  table.add("AdaptiveMaxPool", adaptive_largest);
  table.add("AvgPool", pool_mean);
  table.add("Col2Im", fold_columns);
  table.add("Convolution", convolve<false>);
  table.add("ConvolutionBackpropData", convolve_transposed<false>);
  table.add("ExtractImagePatches", extract_patches);
  table.add("GroupConvolution", convolve<true>);
  table.add("GroupConvolutionBackpropData", convolve_transposed<true>);
  table.add("MaxPool", pool_largest);
}

}  // namespace tercel::ir
