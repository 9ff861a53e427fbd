#pragma once

// Element-wise work: epilogues of steps, and copies.

#include <span>

#include "devices/cuda/layers/builder.h"

namespace tercel::cuda {

/// Views of one shape, in as few axes as all of them allow. There is at least one.
struct Merged {
  explicit Merged(std::span<const View> all);

  Strided strided(Builder& builder, size_t index) const { return {builder.address(views[index]), strides[index]}; }

  std::span<const View> views;
  Axes axes;
  std::vector<PerAxis> strides;
};

/// Whether a copy's two sides are adjacent along different axes, both long enough to be worth transposing in tiles.
bool needs_tiles(const View& from, const View& to);

void copy(Builder& builder, const View& from, const View& to);

/// For an element-wise operator.
Operation operation_of(const Value& value);

/// From the head's value through the group's steps to its result.
Epilogue epilogue_of(Builder& builder);

/// An epilogue without steps.
Epilogue plain_store(Builder& builder, const View& to);

/// The same as `ending`, in a launch of its own, where the head's value is in memory. `bias` is added to that first,
/// and the first `done` steps have been applied to it already.
void finish_from(Builder& builder, const View& staged, const View& bias = {}, size_t done = 0);

/// Computes a group that has no head.
void map_steps(Builder& builder);

}  // namespace tercel::cuda
