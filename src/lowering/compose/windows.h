#pragma once

// Convolution and pooling on [batch, channels, ...] with any number of spatial axes.

#include <vector>

#include "graph/build.h"

namespace tercel::compose {

/// Padding chosen so that the stride alone decides the result's size. The odd element goes after, or before.
enum class AutoPad { none, same_upper, same_lower };

/// What becomes of a last window that reaches past the padding.
enum class Overhang {
  drop,
  keep,
  keep_if_it_starts_inside,  ///< Inside the input or the padding before it.
};

/// How a window slides, as files describe it. Each list has an entry for each spatial axis, or none for the default.
struct Sliding {
  Dims sizes;  ///< Convolution takes these from its weights.
  Dims strides;
  Dims dilations;
  Dims before;
  Dims after;
  AutoPad auto_pad = AutoPad::none;
  Overhang overhang = Overhang::drop;
};

/// The axes after the batch and the channels.
Shape spatial_shape(const Value& x);

/// The windows on axes of these lengths, with all their padding worked out.
std::vector<Window> windows_on(const Shape& lengths, const Sliding& sliding);

/// The shortest axes on which the windows have so many positions.
Shape lengths_before(const Shape& positions, const Sliding& sliding);

/// `weights` are [out, in / groups, ...]. `bias` may be no value.
Value convolution(const Value& x, const Value& weights, const Value& bias, const Sliding& sliding, int64_t groups);

/// What settles the size of a transposed convolution's result. Either list may be empty.
struct Enlargement {
  Dims extra;     ///< Elements added at the end of each axis.
  Shape lengths;  ///< The spatial shape wanted, from which the padding follows; `auto_pad` says only how to split it.
};

/// `weights` are [in, out / groups, ...]. `bias` may be no value.
Value transposed_convolution(const Value& x, const Value& weights, const Value& bias, const Sliding& sliding,
                             int64_t groups, const Enlargement& enlargement = {});

Value max_pool(const Value& x, const Sliding& sliding);
Value sum_pool(const Value& x, const Sliding& sliding);

/// What overhangs the padding never counts.
Value average_pool(const Value& x, const Sliding& sliding, bool padding_counts);

/// For each result of `max_pool`, the row-major place of the first such element in its own channel of `x`.
Value max_pool_places(const Value& x, const Sliding& sliding);

/// Adds patches [batch, channels * taps, positions] back into an image with this spatial shape.
Value fold_patches(const Value& patches, const Shape& lengths, const Sliding& sliding);

/// x / (bias + factor * s)^exponent, with s the sum of squares over `size` neighbouring channels.
Value local_response_norm(const Value& x, int64_t size, double factor, double exponent, double bias);

}  // namespace tercel::compose
