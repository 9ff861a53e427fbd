#pragma once

// Core operators as formulas in simpler ones, for a device whose kernels do not take every form of them.

#include "graph/build.h"

namespace tercel {

/// Reduces over any axes, in steps that a device has kernels for.
using Reducer = Value (*)(ReduceKind kind, Value x, const Dims& axes);

Value expand_normalize(const Normalize& op, const Value& x, Reducer reduced);
Value expand_softmax(const Softmax& op, const Value& x, Reducer reduced);

/// The `Resample` `y`, one axis at a time. A type that is not a float has one tap, which is a Gather.
Value resample_each_axis(const Value& y);

}  // namespace tercel
