#pragma once

// A function for each operator that can head a group. Each makes the layer for the whole group.

#include <optional>

#include "devices/cuda/layers/maps.h"

namespace tercel::cuda {

using MadeLayer = std::unique_ptr<const Layer>;

// movement.cpp

/// Transpose, Slice and Broadcast.
MadeLayer make_rearrangement(Builder& builder);
MadeLayer make_concat(Builder& builder);
MadeLayer make_pad(Builder& builder);
/// Gather and GatherElements.
MadeLayer make_gather(Builder& builder);
/// An element-wise operator that no epilogue can take.
MadeLayer make_integer_step(Builder& builder);

// lines.cpp

/// A shape as [outer, length, inner].
struct Lines {
  /// Nothing if there are other axes between these.
  static std::optional<Lines> along(const Shape& shape, const Dims& axes);

  /// Whether they are too few and too long for a block each.
  bool need_splitting() const;

  int64_t outer = 1;
  int64_t length = 1;
  int64_t inner = 1;
};

MadeLayer make_reduce(Builder& builder);
/// Softmax and Normalize.
MadeLayer make_rescale(Builder& builder);
MadeLayer make_accumulate(Builder& builder);
MadeLayer make_top_k(Builder& builder);

// images.cpp

/// Pool, and a depthwise Conv.
MadeLayer make_window(Builder& builder);
MadeLayer make_resample(Builder& builder);
MadeLayer make_blend(Builder& builder);
MadeLayer make_frames(Builder& builder);

// libraries.cpp, whose layers are null if the library has no way

/// Whether padding `before` on both sides gives the same result, as cuDNN's engines need it to.
bool has_even_padding(const Value& conv);
/// Conv and ConvTranspose.
MadeLayer make_convolution(Builder& builder);
MadeLayer make_matmul(Builder& builder);

}  // namespace tercel::cuda
