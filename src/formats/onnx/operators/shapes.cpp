// Operators that read or change a shape, move elements about, or make a tensor from a shape.

#include <algorithm>
#include <cmath>

#include "formats/onnx/operators/arguments.h"
#include "formats/onnx/operators/families.h"
#include "lowering/compose/arithmetic.h"
#include "lowering/compose/layout.h"

namespace tercel::onnx {
namespace {

using namespace compose;

Value lower_shape(Node& node) {
  const Shape& shape = node.exact_input(0).shape();
  const int64_t rank = shape.rank();
  const auto place = [&](int64_t axis) { return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank); };
  const int64_t start = place(node.get<int64_t>("start", 0));
  const int64_t end = std::max(start, place(node.get<int64_t>("end", rank)));
  return integers({shape.begin() + start, shape.begin() + end});
}

Value lower_size(Node& node) {
  const int64_t size = node.exact_input(0).elements();
  return reshape(integers({&size, 1}), {});
}

Value lower_reshape(Node& node) {
  return reshape_by_pattern(node.input(0), to_dims(attribute_or_input(node, "shape", 1)), !flag(node, "allowzero"));
}

Value lower_squeeze(Node& node) {
  const Dims axes = to_dims(attribute_or_input(node, "axes", 1));
  return axes.rank() == 0 ? squeeze(node.input(0)) : squeeze(node.input(0), axes);
}

Value lower_unsqueeze(Node& node) { return unsqueeze(node.input(0), to_dims(attribute_or_input(node, "axes", 1))); }

Value lower_transpose(Node& node) {
  const Value x = node.input(0);
  return transpose(x, node.has("perm") ? resolve_axes(dims(node, "perm"), x.rank()) : reversed_axes(x.rank()));
}

Value lower_expand(Node& node) {
  const Value x = node.input(0);
  return broadcast(x, broadcast_shapes(x.shape(), to_dims(node.integers(1))));
}

Value lower_concat(Node& node) {
  std::vector<Value> parts = node.inputs();
  // PyTorch lets an empty vector stand for nothing, whatever the rank of the other parts.
  const auto is_empty_vector = [](const Value& part) { return part.shape() == Shape{0}; };
  if (!std::ranges::all_of(parts, is_empty_vector)) std::erase_if(parts, is_empty_vector);
  return concat(parts, node.get<int64_t>("axis", 1));
}

Lowered lower_split(Node& node) {
  const Value x = node.input(0);
  const int64_t axis = node.get<int64_t>("axis", 0);
  Integers sizes = attribute_or_input(node, "split", 1);
  if (sizes.empty()) {
    const auto count = static_cast<int64_t>(node.output_count());
    require(count > 0 && node.get<int64_t>("num_outputs", count) == count, "num_outputs is not the number of outputs");
    const int64_t length = x.dim(axis);
    const int64_t most = ceil_div(length, count);
    for (int64_t part = 0; part < count; ++part) sizes.push_back(std::clamp<int64_t>(length - part * most, 0, most));
  }
  require(sizes.size() == node.output_count(), "{} sizes do not suit {} outputs", sizes.size(), node.output_count());
  return split(x, axis, sizes);
}

Value lower_slice(Node& node) {
  const Integers starts = attribute_or_input(node, "starts", 1);
  const Integers ends = attribute_or_input(node, "ends", 2);
  const Integers axes = attribute_or_input(node, "axes", 3);
  const Integers steps = attribute_or_input(node, "steps", 4);
  const size_t count = starts.size();
  require(ends.size() == count && (axes.empty() || axes.size() == count) && (steps.empty() || steps.size() == count),
          "starts, ends, axes and steps differ in length");
  std::vector<SliceRange> ranges(count);
  for (size_t i = 0; i < count; ++i) {
    ranges[i] = {axes.empty() ? static_cast<int64_t>(i) : axes[i], starts[i], ends[i], steps.empty() ? 1 : steps[i]};
  }
  return slice_ranges(node.input(0), ranges);
}

Value lower_pad(Node& node) {
  const Value x = node.input(0);
  const Integers pads = attribute_or_input(node, node.has("paddings") ? "paddings" : "pads", 1);
  const Dims axes = node.has_input(3) ? resolve_axes(to_dims(node.integers(3)), x.rank()) : all_axes(x.rank());
  require(std::ssize(pads) == 2 * axes.rank(), "{} pads do not suit {} axes", pads.size(), axes.rank());
  Dims before = filled(x.rank(), 0);
  Dims after = before;
  for (int i = 0; i < axes.rank(); ++i) {
    before[axes[i]] = pads[i];
    after[axes[i]] = pads[axes.rank() + i];
  }
  const auto mode = choice<PadMode>(node, "mode",
                                    {{"constant", PadMode::constant},
                                     {"edge", PadMode::edge},
                                     {"reflect", PadMode::reflect},
                                     {"wrap", PadMode::wrap}});
  const bool fill_is_input = node.has_input(2) && node.exact_input(2).elements() > 0;
  return pad_or_crop(x, before, after, mode,
                     fill_is_input ? node.input(2) : scalar_like(node.get<double>("value", 0), x));
}

Value lower_center_crop_pad(Node& node) {
  const Value x = node.input(0);
  const Shape lengths = to_dims(node.integers(1));
  const Dims axes = node.has("axes") ? resolve_axes(dims(node, "axes"), x.rank()) : all_axes(x.rank());
  require(lengths.rank() == axes.rank() && lengths.elements() >= 0, "{} are not sizes for axes {}", lengths, axes);
  Dims before = filled(x.rank(), 0);
  Dims after = before;
  for (int i = 0; i < axes.rank(); ++i) {
    const int64_t growth = lengths[i] - x.dim(axes[i]);
    before[axes[i]] = growth / 2;
    after[axes[i]] = growth - growth / 2;
  }
  return pad_or_crop(x, before, after);
}

OperatorTable::Lower moves_blocks(Value (*move)(const Value& x, int64_t block, BlockOrder order)) {
  return [move](Node& node) {
    return move(
        node.input(0), node.get<int64_t>("blocksize"),
        choice<BlockOrder>(node, "mode", {{"DCR", BlockOrder::blocks_first}, {"CRD", BlockOrder::channels_first}}));
  };
}

Lowered lower_constant_of_shape(Node& node) {
  const Value fill = node.has("value") ? reshape(node.get<Value>("value"), {}) : scalar(0, DType::f32);
  return Lowered::exactly({narrowed(broadcast(widened(fill), to_dims(node.integers(0))), fill.dtype())});
}

Value lower_range(Node& node) {
  const Value start = reshape(node.input(0), {});
  const Value step = reshape(node.input(2), {});
  // Subtracting in the inputs' own type keeps large integers exact, and rounds floats as exporters expect.
  const Value distance = cast(reshape(node.input(1), {}), is_float(start.dtype()) ? start.dtype() : DType::i64) -
                         cast(start, is_float(start.dtype()) ? start.dtype() : DType::i64);
  const Value steps = cast(unary(UnaryKind::ceil, as_float(distance) / as_float(step)), DType::i64);
  require(node.number(2) != 0, "the step is 0");
  const int64_t count = std::max<int64_t>(node.elements_of(steps).values<const int64_t>()[0], 0);
  return start + cast(iota(table_size(count)), start.dtype()) * step;
}

Lowered lower_eye_like(Node& node) {
  const Value& x = node.exact_input(0);
  require(x.rank() == 2, "expected a matrix, got {}", x);
  const Value diagonals = diagonal_numbers(x.dim(0), x.dim(1));
  const Value ones = equal(diagonals, scalar(static_cast<double>(node.get<int64_t>("k", 0)), DType::i64));
  return Lowered::exactly({cast(ones, node.has("dtype") ? to_dtype(node.get<int64_t>("dtype")) : x.dtype())});
}

Value lower_trilu(Node& node) {
  const Value x = node.input(0);
  const Value diagonals = diagonal_numbers(x.dim(-2), x.dim(-1));
  const Value edge = node.has_input(1) ? reshape(node.input(1), {}) : scalar(0, DType::i64);
  return masked(flag(node, "upper", true) ? less_equal(edge, diagonals) : less_equal(diagonals, edge), x);
}

}  // namespace

void add_shapes(OperatorTable& table) {
  table.add("CenterCropPad", lower_center_crop_pad);
  table.add("Concat", lower_concat);
  table.add("ConstantOfShape", lower_constant_of_shape);
  table.add("DepthToSpace", moves_blocks(depth_to_space));
  table.add("Expand", lower_expand);
  table.add("EyeLike", lower_eye_like);
  table.add("Flatten", [](Node& node) { return flatten(node.input(0), node.get<int64_t>("axis", 1)); });
  table.add("Pad", lower_pad);
  table.add("Range", lower_range);
  table.add("Reshape", lower_reshape);
  table.add("Shape", lower_shape);
  table.add("Size", lower_size);
  table.add("Slice", lower_slice);
  table.add("SpaceToDepth", moves_blocks(space_to_depth));
  table.add("Split", lower_split);
  table.add("Squeeze", lower_squeeze);
  table.add("Tile", [](Node& node) { return tile(node.input(0), to_dims(node.integers(1))); });
  table.add("Transpose", lower_transpose);
  table.add("Trilu", lower_trilu);
  table.add("Unsqueeze", lower_unsqueeze);
}

}  // namespace tercel::onnx
