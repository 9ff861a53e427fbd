#pragma once

// Reading and writing at places that a tensor names. Indices may be of any integer type, and a negative one counts from
// the end.

#include "graph/build.h"

namespace tercel::compose {

/// The last axis of `indices` holds coordinates on the axes of `x` after the `batch_axes` that both begin with.
Value gather_nd(const Value& x, const Value& indices, int64_t batch_axes);

Value scatter_elements(ScatterKind kind, const Value& x, const Value& indices, const Value& updates, int64_t axis);

/// Each element of `x` averaged with the updates that name it. Integers round down.
Value scatter_mean(const Value& x, const Value& indices, const Value& updates, int64_t axis);

/// A scatter by coordinates, which `gather_nd` would read, as one along the first axis of three matrices.
struct RowScatter {
  Value x;
  Value indices;
  Value updates;
};
RowScatter as_row_scatter(const Value& x, const Value& indices, const Value& updates);

Value scatter_nd(ScatterKind kind, const Value& x, const Value& indices, const Value& updates);

/// `x` with a new axis of `depth` at `axis`: true where the place on that equals the element. A negative element
/// names no place, unless `negatives_wrap`.
Value one_hot(const Value& x, int64_t depth, int64_t axis, bool negatives_wrap);

/// Along `time_axis`, reverses as many elements as `lengths` gives for each place on `batch_axis`.
Value reverse_sequences(const Value& x, const Value& lengths, int64_t time_axis, int64_t batch_axis);

}  // namespace tercel::compose
