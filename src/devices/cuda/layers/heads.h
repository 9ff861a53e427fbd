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

Slide slide_along(const View& x, int axis, const Window& window);
/// Pool, and a depthwise Conv.
MadeLayer make_window(Builder& builder);
MadeLayer make_resample(Builder& builder);
MadeLayer make_blend(Builder& builder);
MadeLayer make_frames(Builder& builder);

// libraries.cpp, whose layers are null if the library has no way

/// Whether padding `before` on both sides gives the same result, as cuDNN's engines need it to.
bool has_even_padding(const Value& conv);
bool library_does_all_steps(const Builder& builder);
/// Conv and ConvTranspose.
MadeLayer make_library_convolution(Builder& builder);
MadeLayer make_library_matmul(Builder& builder);

// convolution.cpp

/// Whether `y` is a Conv that is a plain matrix product.
bool is_pointwise(const Value& y);
/// How our kernels would multiply the head's type. Nothing if the GPU is too old for them.
std::optional<Math> math_for(const Builder& builder);
/// By our kernel or by a library, whichever is quicker.
MadeLayer make_convolution(Builder& builder);

// attention.cpp

/// For a MatMul that ends an attention, or a Transpose of one. Null for any other.
MadeLayer make_attention(Builder& builder);

}  // namespace tercel::cuda
