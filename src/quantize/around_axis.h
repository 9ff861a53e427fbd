#pragma once

#include <span>

#include "base/shape.h"

namespace tercel::quantize {

/// A dense tensor as [outer, channels, inner].
struct AroundAxis {
  AroundAxis(const Shape& shape, int axis)
      : outer(subrange(shape, 0, axis).elements()),
        channels(shape[axis]),
        inner(subrange(shape, axis + 1, shape.rank()).elements()) {}

  /// Calls `body` with each channel and each run of its elements.
  template <class Body>
  void for_each_run(std::span<float> elements, const Body& body) const {
    for (int64_t run = 0; run < outer; ++run) {
      for (int64_t channel = 0; channel < channels; ++channel)
        body(channel, elements.subspan((run * channels + channel) * inner, inner));
    }
  }

  int64_t outer;
  int64_t channels;
  int64_t inner;
};

}  // namespace tercel::quantize
