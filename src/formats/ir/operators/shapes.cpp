// Operators that read a shape, change one, or make a tensor from nothing but numbers.

#include <algorithm>
#include <cmath>

#include "base/elements.h"
#include "formats/ir/operators/families.h"
#include "lowering/compose/indexing.h"
#include "lowering/compose/layout.h"

namespace tercel::ir {
namespace {

Lowered shape_of(NodeLowering& node, Data data) {
  const Shape& shape = node.exact_input(0).shape();
  return cast(integers({shape.begin(), shape.end()}), data.dtype("output_type", "i64"));
}

/// What -1 means for a tensor without elements: copied axes are set aside, and if that does not settle it, 1.
int64_t open_size_of_empty(Shape shape, Shape pattern, bool zero_copies) {
  for (int axis = 0; zero_copies && axis < std::min(shape.rank(), pattern.rank()); ++axis) {
    if (pattern[axis] == 0) shape[axis] = pattern[axis] = 1;
  }
  std::ranges::replace(pattern, -1, 1);
  return pattern.elements() == 0 ? 1 : shape.elements() / pattern.elements();
}

Lowered reshape_to(NodeLowering& node, Data data) {
  const Value x = node.input(0);
  const bool zero_copies = data.flag("special_zero");
  Shape pattern = dims_of(node, 1);
  if (x.elements() > 0) return compose::reshape_by_pattern(x, pattern, zero_copies);
  const int64_t open = open_size_of_empty(x.shape(), pattern, zero_copies);
  for (int axis = 0; axis < pattern.rank(); ++axis) {
    if (pattern[axis] == 0 && zero_copies) pattern[axis] = x.dim(axis);
    if (pattern[axis] == -1) pattern[axis] = open;
  }
  return reshape(x, pattern);
}

/// Axes may repeat, and one that is longer than 1 stays.
Lowered squeeze_axes(NodeLowering& node, Data /*data*/) {
  const Value x = node.input(0);
  if (!node.has_input(1) || node.input(1).elements() == 0 || x.rank() == 0) return compose::squeeze(x);
  Dims axes;
  for (const int64_t given : node.integers(1)) {
    const int axis = resolve_axis(given, x.rank());
    if (x.dim(axis) == 1 && !contains(axes, axis)) axes.push_back(axis);
  }
  return compose::squeeze(x, axes);
}

Lowered broadcast_to(NodeLowering& node, Data data) {
  enum class Mode { numpy, bidirectional, mapped };
  const Value x = node.input(0);
  const Shape shape = dims_of(node, 1);
  const Mode mode = data.choice<Mode>("mode", {{"numpy", Mode::numpy},
                                               {"bidirectional", Mode::bidirectional},
                                               {"explicit", Mode::mapped},
                                               {"none", Mode::mapped}});
  if (mode == Mode::numpy) return broadcast(x, shape);
  if (mode == Mode::bidirectional) return broadcast(x, broadcast_shapes(x.shape(), shape));
  const Dims axes = compose::resolve_axes(dims_of(node, 2), shape.rank());
  require(x.rank() == 0 || (axes.rank() == x.rank() && std::ranges::is_sorted(axes)), "cannot map {} to axes {}", x,
          axes);
  Shape aligned = filled(shape.rank(), 1);
  for (int axis = 0; axis < x.rank(); ++axis) aligned[axes[axis]] = x.dim(axis);
  return broadcast(reshape(x, aligned), shape);
}

Lowered tile(NodeLowering& node, Data /*data*/) {
  const Value x = node.input(0);
  Dims repeats = dims_of(node, 1);
  for (int64_t& count : repeats) count = std::max<int64_t>(count, 0);
  const int rank = std::max(x.rank(), repeats.rank());
  return compose::tile(reshape(x, with_rank(x.shape(), rank)), with_rank(repeats, rank));
}

Lowered range(NodeLowering& node, Data data) {
  const DType dtype = node.version() < 4 ? node.exact_input(0).dtype() : data.dtype("output_type");
  const auto bound = [&](size_t index) {
    return is_float(dtype) ? node.number(index) : std::trunc(node.number(index));
  };
  require(bound(2) != 0, "the step is 0");
  const int64_t count = std::max<int64_t>(convert<int64_t>(std::ceil((bound(1) - bound(0)) / bound(2))), 0);
  const auto wide = [&](const Value& x) { return cast(x, is_float(dtype) ? DType::f64 : DType::i64); };
  const Value steps = wide(iota(compose::table_size(count)));
  return Lowered::exactly({cast(steps * wide(reshape(node.input(2), {})) + wide(reshape(node.input(0), {})), dtype)});
}

Lowered eye(NodeLowering& node, Data data) {
  const Value diagonals = compose::diagonal_numbers(node.integer(0), node.integer(1));
  const Value diagonal = equal(diagonals, cast(reshape(node.input(2), {}), DType::i64));
  const Shape batch = node.has_input(3) ? dims_of(node, 3) : Shape();
  return Lowered::exactly({broadcast(cast(diagonal, data.dtype("output_type")), joined(batch, diagonal.shape()))});
}

Lowered one_hot(NodeLowering& node, Data data) {
  const bool negatives_wrap = data.word("negative_indices_mode", "ignore_negative") == "normalize";
  const Value hot = compose::one_hot(node.input(0), node.integer(1), data.integer("axis"), negatives_wrap);
  return select(hot, node.input(2), node.input(3));
}

}  // namespace

void add_shapes(OperatorTable& table) {
  table.add("Broadcast", broadcast_to);
  table.add("Eye", eye);
  table.add("Identity", [](NodeLowering& node, Data) { return Lowered::exactly({node.exact_input(0)}); });
  table.add("OneHot", one_hot);
  table.add("Range", range);
  table.add("Reshape", reshape_to);
  table.add("ShapeOf", shape_of);
  table.add("Squeeze", squeeze_axes);
  table.add("Tile", tile);
  table.add("Unsqueeze",
            [](NodeLowering& node, Data) -> Lowered { return compose::unsqueeze(node.input(0), dims_of(node, 1)); });
}

}  // namespace tercel::ir
