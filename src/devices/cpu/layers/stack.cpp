#include "devices/cpu/layers/stack.h"

namespace tercel::cpu {
namespace {

bool gains_by_stacking(const Value& conv) {
  constexpr int64_t kFewPixels = 24;
  // Beyond these, one image hides the fetching, or the weights stay in the cache for the next.
  constexpr int64_t kManyPixels = 256;
  constexpr int64_t kFewWeights = 1 << 16;
  const int64_t pixels = extent_of(conv.shape()).pixels();
  return pixels <= kFewPixels || (pixels <= kManyPixels && conv.operand(1).elements() > kFewWeights);
}

Shape stacked(const Shape& shape, int64_t count) { return {shape[0] / count, shape[1] * count, shape[2], shape[3]}; }

}  // namespace

Stack::Stack(const Value& conv) : Stack(conv, gains_by_stacking(conv) ? conv.dim(0) : 1) {}

Stack::Stack(const Value& conv, int64_t count)
    : images(count),
      has_seams(count > 1 && (conv.as<Conv>()->rows != Window() || conv.as<Conv>()->columns != Window())),
      input(extent_of(conv.operand(0).shape())),
      result(extent_of(conv.shape())),
      input_shape(stacked(conv.operand(0).shape(), count)),
      result_shape(stacked(conv.shape(), count)) {}

}  // namespace tercel::cpu
