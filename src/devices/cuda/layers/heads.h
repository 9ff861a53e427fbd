#pragma once

// A function for each operator that can head a group. Each makes the task for the whole group.

#include <optional>

#include "devices/cuda/layers/maps.h"

namespace tercel::cuda {

using MadeTask = std::unique_ptr<const Task>;

// movement.cpp

/// Transpose, Slice and Broadcast.
MadeTask make_rearrangement(Builder& builder);
MadeTask make_concat(Builder& builder);
MadeTask make_pad(Builder& builder);
/// Gather and GatherElements.
MadeTask make_gather(Builder& builder);
/// An element-wise operator that no chain can take.
MadeTask make_integer_step(Builder& builder);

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

MadeTask make_reduce(Builder& builder);
/// Softmax and Normalize.
MadeTask make_rescale(Builder& builder);
MadeTask make_accumulate(Builder& builder);
MadeTask make_top_k(Builder& builder);

// images.cpp

/// Pool, and a depthwise Conv.
MadeTask make_window(Builder& builder);
MadeTask make_resample(Builder& builder);
MadeTask make_blend(Builder& builder);
MadeTask make_frames(Builder& builder);

// libraries.cpp, whose tasks are null if the library has no way

/// Whether padding `before` on both sides gives the same result, as cuDNN's engines need it to.
bool has_even_padding(const Value& conv);
/// Conv and ConvTranspose.
MadeTask make_convolution(Builder& builder);
MadeTask make_matmul(Builder& builder);

}  // namespace tercel::cuda
