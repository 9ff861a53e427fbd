#include "lowering/compose/indexing.h"

#include "lowering/compose/arithmetic.h"
#include "lowering/compose/layout.h"

namespace tercel::compose {
namespace {

Value as_i64(const Value& indices) {
  require(is_integer(indices.dtype()), "expected integer indices, got {}", indices);
  return cast(indices, DType::i64);
}

/// `x` as a matrix, and the row of it that each list of coordinates names.
struct Rows {
  Value matrix;
  Value chosen;
  Shape row_shape;
};

Rows rows_named_by(const Value& x, const Value& indices, int64_t batch_axes) {
  require(batch_axes >= 0 && batch_axes < indices.rank() && indices.dim(-1) <= x.rank() - batch_axes,
          "{} are not coordinates in {} after {} batch axes", indices, x, batch_axes);
  const int first = static_cast<int>(batch_axes);
  const int last = first + static_cast<int>(indices.dim(-1));
  const Shape batch = subrange(x.shape(), 0, first);
  require(batch == subrange(indices.shape(), 0, first), "{} and {} differ in their batch axes", x, indices);
  const Shape places = subrange(indices.shape(), 0, indices.rank() - 1);
  Rows rows{flatten(x, last), {}, subrange(x.shape(), last, x.rank())};
  if (first == 0 && last == 1) {
    rows.chosen = reshape(as_i64(indices), places);
    return rows;
  }
  rows.chosen = reshape(iota(table_size(batch.elements())), joined(batch, filled(places.rank() - first, 1)));
  for (int axis = first; axis < last; ++axis) {
    // Looking a coordinate up resolves a negative one, and refuses one that would spill into the next axis.
    const Value coordinate = gather(iota(table_size(x.dim(axis))), slice(indices, -1, axis - first, 1), 0);
    rows.chosen = rows.chosen * static_cast<double>(x.dim(axis)) + reshape(coordinate, places);
  }
  rows.chosen = broadcast(rows.chosen, places);
  return rows;
}

}  // namespace

Value gather_nd(const Value& x, const Value& indices, int64_t batch_axes) {
  const Rows rows = rows_named_by(x, indices, batch_axes);
  return reshape(gather(rows.matrix, rows.chosen, 0), joined(rows.chosen.shape(), rows.row_shape));
}

Value scatter_elements(ScatterKind kind, const Value& x, const Value& indices, const Value& updates, int64_t axis) {
  return {Scatter{kind, resolve_axis(axis, x.rank())}, {x, as_i64(indices), updates}};
}

Value scatter_mean(const Value& x, const Value& indices, const Value& updates, int64_t axis) {
  require(x.dtype() != DType::boolean && x.dtype() == updates.dtype(), "cannot average {} with {}", x, updates);
  const DType wide = is_float(x.dtype()) ? DType::f64 : is_unsigned(x.dtype()) ? DType::u64 : DType::i64;
  const auto total = [&](const Value& own, const Value& added) {
    return scatter_elements(ScatterKind::add, own, indices, added, axis);
  };
  const Value counts = total(full(x.shape(), 1, wide), full(updates.shape(), 1, wide));
  const Value update_counts = gather_elements(counts, indices, axis);
  const Value own = cast(x, wide);
  const Value added = cast(updates, wide);
  // Dividing each term first keeps the sums from overflowing. Integers then make up for what that dropped.
  const Value shares = total(own / counts, added / update_counts);
  if (is_float(wide)) return cast(shares, x.dtype());
  const Value rest = total(binary(BinaryKind::fmod, own, counts), binary(BinaryKind::fmod, added, update_counts));
  return cast(shares + floor_divide(rest, counts), x.dtype());
}

RowScatter as_row_scatter(const Value& x, const Value& indices, const Value& updates) {
  const Rows rows = rows_named_by(x, indices, 0);
  require(updates.shape() == joined(rows.chosen.shape(), rows.row_shape), "updates {} do not suit {} at {}", updates, x,
          indices);
  const Shape shape{rows.chosen.elements(), rows.matrix.dim(1)};
  return {rows.matrix, broadcast(reshape(rows.chosen, {shape[0], 1}), shape), reshape(updates, shape)};
}

Value scatter_nd(ScatterKind kind, const Value& x, const Value& indices, const Value& updates) {
  const RowScatter rows = as_row_scatter(x, indices, updates);
  return reshape(scatter_elements(kind, rows.x, rows.indices, rows.updates, 0), x.shape());
}

Value one_hot(const Value& x, int64_t depth, int64_t axis, bool negatives_wrap) {
  Value places = cast(x, DType::i64);
  if (negatives_wrap)
    places = select(less(places, scalar_like(0, places)), places + static_cast<double>(depth), places);
  return equal(unsqueeze(places, {axis}), positions_along(axis, x.rank() + 1, depth));
}

Value reverse_sequences(const Value& x, const Value& lengths, int64_t time_axis, int64_t batch_axis) {
  const Dims axes = resolve_axes({time_axis, batch_axis}, x.rank());
  require(lengths.shape() == Shape{x.dim(axes[1])}, "{} are not lengths for the batch of {}", lengths, x);
  const Value ends = aligned_at(as_i64(lengths), axes[1], x.rank());
  const Value times = positions_along(axes[0], x.rank(), x.dim(axes[0]));
  return gather_elements(x, broadcast(select(less(times, ends), ends - 1 - times, times), x.shape()), axes[0]);
}

}  // namespace tercel::compose
