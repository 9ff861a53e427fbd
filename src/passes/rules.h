#pragma once

// The rewrites that hold on every device. To add one: write it in the file where it belongs, declare it here, and give
// it a place in optimize.cpp.

#include "passes/rewrite.h"

namespace tercel::rules {

// canonical.cpp: one spelling for each thing.

/// c + x -> x + c, for every commutative operation.
Value constants_last(const Site& site);
/// x * 1, x / 1, x + 0 and x - 0 -> x.
Value drop_identity(const Site& site);
/// pow(x, 2) -> x * x, and so on.
Value expand_power(const Site& site);
/// A Gather at evenly spaced constant indices -> a Slice.
Value gather_as_slice(const Site& site);
/// A MatMul by a constant matrix -> a 1x1 Conv, which then takes in the bias and any scaling.
Value matmul_as_conv(const Site& site);
/// a + broadcast(b) -> a + b, where the shape comes out the same.
Value drop_broadcast(const Site& site);
/// select(!c, a, b) -> select(c, b, a), and cast(x < y) -> select(x < y, 1, 0), which fuse with their comparisons.
Value select_on_comparison(const Site& site);
/// concat(x[:k], x[k:], y) -> concat(x, y), so that `x` is made in place.
Value rejoin_slices(const Site& site);

// sink.cpp

/// f(transpose(x)) -> transpose(f(x)), and the same for a Reshape. Transposes meet and cancel on the way, and
/// element-wise steps end up next to what they follow.
Value sink_layout(const Site& site);

// recognize.cpp: formulas that have an operator of their own.

/// x * gate(x) -> silu, gelu or hard_swish, however the constants are spread over it.
Value gated_activation(const Site& site);
/// (x * a) * b -> x * (a * b), and (x * a) / a -> x.
Value merge_factors(const Site& site);
/// (x - mean) / sqrt(variance + epsilon) -> Normalize.
Value standardization(const Site& site);

// fold.cpp: work that constants can take over.

/// conv(x, w, b) * s -> conv(x, w * s, b * s), and conv(x, w, b) + c -> conv(x, w, b + c).
Value fold_into_weights(const Site& site);
/// The same for a batch norm on the channels-first result, which is quicker than sinking it first.
Value fold_through_transpose(const Site& site);
/// conv(pad(x)) -> conv(x) with more padding, and the same for Pool.
Value fold_padding(const Site& site);
/// Cuts off the taps that only ever meet padding, as widely dilated ones do on a small image.
Value drop_idle_taps(const Site& site);

// siblings.cpp: values that read the same things.

/// Convolutions of one input that each fill too little of a vector -> slices of one convolution.
Graph merge_narrow_convs(Graph graph);
/// concat(a, b, c) -> concat(concat(a, b), c), if the graph has that already. Both can then lie in one buffer.
Graph nest_concats(Graph graph);

}  // namespace tercel::rules
