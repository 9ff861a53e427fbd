#pragma once

#include "devices/cpu/layers/images.h"
#include "graph/value.h"

namespace tercel::cpu {

/// How a dense convolution sees a batch. An image with too few pixels to repay fetching the weights is stacked on the
/// others, so that the layer has them all as one tall image. No window reaches from one into the next.
struct Stack {
  explicit Stack(const Value& conv);
  static Stack none(const Value& conv) { return {conv, 1}; }

  /// Of the tall result.
  Extent extent() const { return extent_of(result_shape); }

  int64_t images;
  /// Whether it matters where one image ends, as it does unless each pixel is made from that pixel alone.
  bool has_seams;
  Extent input;  ///< Of each image.
  Extent result;
  Shape input_shape;  ///< As the layer sees it.
  Shape result_shape;

 private:
  Stack(const Value& conv, int64_t count);
};

}  // namespace tercel::cpu
