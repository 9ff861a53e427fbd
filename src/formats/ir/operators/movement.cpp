#include <algorithm>

#include "formats/ir/operators/families.h"
#include "lowering/compose/layout.h"

namespace tercel::ir {
namespace {

using compose::SliceRange;

Lowered transpose_axes(NodeLowering& node, Data /*data*/) {
  const Value x = node.input(0);
  const Dims order = dims_of(node, 1);
  return transpose(x, order.rank() == 0 ? compose::reversed_axes(x.rank()) : compose::resolve_axes(order, x.rank()));
}

Lowered even_split(NodeLowering& node, Data /*data*/) {
  const Value x = node.input(0);
  const int64_t axis = node.integer(1);
  const auto parts = static_cast<int64_t>(node.output_count());
  require(parts > 0 && x.dim(axis) % parts == 0, "cannot split axis {} of {} into {} equal parts", axis, x, parts);
  return compose::split(x, axis, std::vector(parts, x.dim(axis) / parts));
}

Lowered variadic_split(NodeLowering& node, Data /*data*/) {
  const Value x = node.input(0);
  const int64_t axis = node.integer(1);
  std::vector<int64_t> sizes = node.integers(2);
  int64_t rest = x.dim(axis);
  for (const int64_t size : sizes) rest -= std::clamp<int64_t>(size, 0, rest);
  std::ranges::replace(sizes, -1, rest);
  return compose::split(x, axis, sizes);
}

/// From the inputs start, stop, step and perhaps axes, which begin at `first`.
std::vector<SliceRange> ranges_from(const NodeLowering& node, size_t first) {
  const Dims starts = dims_of(node, first);
  const Dims stops = dims_of(node, first + 1);
  const Dims steps = dims_of(node, first + 2);
  const Dims axes = node.has_input(first + 3) ? dims_of(node, first + 3) : all_axes(starts.rank());
  require(stops.rank() == starts.rank() && steps.rank() == starts.rank() && axes.rank() == starts.rank(),
          "starts {}, stops {}, steps {} and axes {} differ in length", starts, stops, steps, axes);
  std::vector<SliceRange> ranges;
  ranges.reserve(axes.rank());
  for (int i = 0; i < axes.rank(); ++i) ranges.push_back({axes[i], starts[i], stops[i], steps[i]});
  return ranges;
}

Lowered slice_scatter(NodeLowering& node, Data /*data*/) {
  const Value x = node.input(0);
  const Value all_places = reshape(iota(compose::table_size(x.elements())), x.shape());
  const Value places = compose::slice_ranges(all_places, ranges_from(node, 2));
  const Value updates = broadcast(node.input(1), places.shape());
  return reshape(Value(Scatter{}, {compose::flat(x), compose::flat(places), compose::flat(updates)}), x.shape());
}

/// NumPy's subscripts, one for each element of the bounds. Masks say which are `None`, `...`, an index or open-ended.
Lowered strided_slice(NodeLowering& node, Data data) {
  const Value x = node.input(0);
  const std::vector<int64_t> begins = node.integers(1);
  const std::vector<int64_t> ends = node.integers(2);
  const std::vector<int64_t> steps = node.has_input(3) ? node.integers(3) : std::vector<int64_t>(begins.size(), 1);
  require(ends.size() == begins.size() && steps.size() == begins.size(), "the bounds and the strides differ in length");
  const auto is_set = [&](std::string_view name, size_t index) {
    const std::span mask = data.integers(name);
    return index < mask.size() && mask[index] != 0;
  };

  std::vector<SliceRange> ranges;
  Dims kept;  // For each axis of the result, the axis of x that it is, or -1 if it is new.
  int axis = 0;
  for (size_t i = 0; i < begins.size(); ++i) {
    if (is_set("ellipsis_mask", i)) {
      int later = 0;
      for (size_t j = i + 1; j < begins.size(); ++j) {
        require(!is_set("ellipsis_mask", j), "there is more than one ellipsis");
        later += !is_set("new_axis_mask", j);
      }
      while (axis < x.rank() - later) kept.push_back(axis++);
    } else if (is_set("new_axis_mask", i)) {
      kept.push_back(-1);
    } else if (is_set("shrink_axis_mask", i)) {
      const int64_t index = is_set("begin_mask", i) ? 0 : begins[i];
      require(index >= -x.dim(axis) && index < x.dim(axis), "index {} is out of range for axis {} of {}", index, axis,
              x);
      ranges.push_back({axis++, index, index == -1 ? INT64_MAX : index + 1});
    } else {
      const int64_t first = steps[i] > 0 ? 0 : INT64_MAX;
      const int64_t last = steps[i] > 0 ? INT64_MAX : INT64_MIN;
      ranges.push_back(
          {axis, is_set("begin_mask", i) ? first : begins[i], is_set("end_mask", i) ? last : ends[i], steps[i]});
      kept.push_back(axis++);
    }
  }
  while (axis < x.rank()) kept.push_back(axis++);

  const Value sliced = compose::slice_ranges(x, ranges);
  Shape shape;
  for (const int64_t source : kept) shape.push_back(source < 0 ? 1 : sliced.dim(source));
  return reshape(sliced, shape);
}

Lowered pad_with(NodeLowering& node, Data data) {
  using enum compose::PadMode;
  const auto mode = data.choice<compose::PadMode>(
      "pad_mode", {{"constant", constant}, {"edge", edge}, {"reflect", reflect}, {"symmetric", symmetric}});
  const Value x = node.input(0);
  const Dims before = dims_of(node, 1);
  const Dims after = dims_of(node, 2);
  if (mode == constant) return compose::pad_or_crop(x, before, after, mode, optional_input(node, 3));
  // A mirror shows what is cropped on the other side, so padding comes first.
  const auto clamped = [](Dims amounts, int64_t low, int64_t high) {
    for (int64_t& amount : amounts) amount = std::clamp(amount, low, high);
    return amounts;
  };
  const Value padded = compose::pad_or_crop(x, clamped(before, 0, INT64_MAX), clamped(after, 0, INT64_MAX), mode);
  return compose::pad_or_crop(padded, clamped(before, INT64_MIN, 0), clamped(after, INT64_MIN, 0));
}

template <Value (*kRearrange)(const Value&, int64_t, compose::BlockOrder)>
Lowered rearrange_blocks(NodeLowering& node, Data data) {
  using enum compose::BlockOrder;
  const auto order =
      data.choice<compose::BlockOrder>("mode", {{"blocks_first", blocks_first}, {"depth_first", channels_first}});
  return kRearrange(node.input(0), data.integer("block_size", 1), order);
}

/// `x` with one axis split in two, the first of which has size `outer`.
Value split_axis(const Value& x, int axis, int64_t outer) {
  require(outer >= 1 && x.dim(axis) % outer == 0, "axis {} of {} does not divide by {}", axis, x, outer);
  const Shape head = joined(subrange(x.shape(), 0, axis), {outer, x.dim(axis) / outer});
  return reshape(x, joined(head, subrange(x.shape(), axis + 1, x.rank())));
}

Lowered shuffle_channels(NodeLowering& node, Data data) {
  const Value x = node.input(0);
  const int axis = resolve_axis(data.integer("axis", 1), x.rank());
  return reshape(swap_axes(split_axis(x, axis, data.integer("group", 1)), axis, axis + 1), x.shape());
}

Dims blocks_of(const NodeLowering& node) {
  const Dims blocks = dims_of(node, 1);
  require(blocks.rank() == node.input(0).rank() && blocks.rank() >= 1 && blocks.elements() > 0,
          "blocks {} do not fit {}", blocks, node.input(0));
  return blocks;
}

Lowered space_to_batch(NodeLowering& node, Data /*data*/) {
  const Dims blocks = blocks_of(node);
  Value x = compose::pad_or_crop(node.input(0), dims_of(node, 2), dims_of(node, 3));
  for (int axis = x.rank() - 1; axis >= 1; --axis) {
    require(x.dim(axis) % blocks[axis] == 0, "{} does not divide into blocks {}", x, blocks);
    const int64_t length = x.dim(axis) / blocks[axis];
    const Value split = reshape(x, joined(joined(subrange(x.shape(), 0, axis), {length, blocks[axis]}),
                                          subrange(x.shape(), axis + 1, x.rank())));
    x = reshape(compose::move_axis(split, axis + 1, 0),
                with_dim(with_dim(x.shape(), axis, length), 0, Shape{x.dim(0), blocks[axis]}.elements()));
  }
  return x;
}

Lowered batch_to_space(NodeLowering& node, Data /*data*/) {
  const Dims blocks = blocks_of(node);
  Value x = node.input(0);
  for (int axis = 1; axis < x.rank(); ++axis) {
    const Value moved = compose::move_axis(split_axis(x, 0, blocks[axis]), 0, axis + 1);
    x = reshape(moved,
                with_dim(with_dim(x.shape(), 0, moved.dim(0)), axis, Shape{x.dim(axis), blocks[axis]}.elements()));
  }
  const auto negated = [&](size_t index) {
    return to_dims(node.elements_of(-cast(node.input(index), DType::i64)).values<int64_t>());
  };
  return compose::pad_or_crop(x, negated(2), negated(3));
}

Lowered roll(NodeLowering& node, Data /*data*/) {
  Value x = node.input(0);
  const Dims shifts = dims_of(node, 1);
  const Dims axes = dims_of(node, 2);
  require(shifts.rank() == 1 || shifts.rank() == axes.rank(), "shifts {} do not fit axes {}", shifts, axes);
  for (int i = 0; i < axes.rank() && x.elements() > 0; ++i) {
    const int64_t length = x.dim(axes[i]);
    const int64_t shift = (shifts[shifts.rank() == 1 ? 0 : i] % length + length) % length;
    if (shift != 0)
      x = concat({slice(x, axes[i], length - shift, shift), slice(x, axes[i], 0, length - shift)}, axes[i]);
  }
  return x;
}

Lowered reverse(NodeLowering& node, Data data) {
  const bool is_mask = data.choice<bool>("mode", {{"index", false}, {"mask", true}});
  const Dims given = dims_of(node, 1);
  Value x = node.input(0);
  for (int i = 0; i < given.rank(); ++i) {
    if (!is_mask || given[i] != 0) x = compose::flip(x, is_mask ? i : given[i]);
  }
  return x;
}

/// Darknet's own rearrangement, which reads the tensor's memory as if it had another shape.
Lowered reorg_yolo(NodeLowering& node, Data data) {
  const Value x = node.input(0);
  const Dims strides = data.dims("stride");
  require(strides.rank() >= 1 && strides[0] >= 1, "stride {} is out of range", strides);
  const int64_t stride = strides[0];
  const int64_t area = Shape{stride, stride}.elements();
  require(x.rank() == 4 && x.elements() > 0 && x.dim(1) % area == 0 && x.dim(2) % stride == 0 && x.dim(3) % stride == 0,
          "{} does not divide by stride {}", x, stride);
  const Value wide = reshape(x, {x.dim(0), x.dim(1) / area, x.dim(2) * stride, x.dim(3) * stride});
  return reshape(compose::space_to_depth(wide, stride, compose::BlockOrder::blocks_first),
                 {x.dim(0), x.dim(1) * area, x.dim(2) / stride, x.dim(3) / stride});
}

}  // namespace

void add_movement(OperatorTable& table) {
  table.add("BatchToSpace", batch_to_space);
  table.add("Concat",
            [](NodeLowering& node, Data data) -> Lowered { return concat(node.inputs(), data.integer("axis")); });
  table.add("DepthToSpace", rearrange_blocks<compose::depth_to_space>);
  table.add("Pad", pad_with);
  table.add("ReorgYolo", reorg_yolo);
  table.add("Reverse", reverse);
  table.add("Roll", roll);
  table.add("ShuffleChannels", shuffle_channels);
  table.add("Slice", [](NodeLowering& node, Data) -> Lowered {
    return compose::slice_ranges(node.input(0), ranges_from(node, 1));
  });
  table.add("SliceScatter", slice_scatter);
  table.add("SpaceToBatch", space_to_batch);
  table.add("SpaceToDepth", rearrange_blocks<compose::space_to_depth>);
  table.add("Split", even_split);
  table.add("StridedSlice", strided_slice);
  table.add("Transpose", transpose_axes);
  table.add("VariadicSplit", variadic_split);
}

}  // namespace tercel::ir
