#include "quantize/moments.h"

#include <cmath>
#include <utility>

#include "devices/cpu/cpu_device.h"
#include "graph/build.h"
#include "passes/optimize.h"
#include "quantize/around_axis.h"

namespace tercel::quantize {
namespace {

constexpr int64_t kWindowsOfSample = 48;
constexpr int64_t kWindowsAtATime = 192;

Tensor zeros(const Shape& shape) {
  Tensor tensor(DType::f32, shape);
  std::ranges::fill(tensor.values<float>(), 0);
  return tensor;
}

/// sums + transpose(rows) * rows, for each of a batch.
Tensor plus_products(const Tensor& sums, const Tensor& rows) {
  const Value x = input(1, type_of(rows));
  const Value total = matmul(swap_axes(x, 1, 2), x) + input(0, type_of(sums));
  const std::unique_ptr<Device> device = cpu::open_device(1);
  WeightStore no_weights;
  const std::unique_ptr<const Plan> plan = device->compile(optimize(Graph({&total, 1})), no_weights);
  Tensor result(DType::f32, sums.shape());
  device->make_context()->run(*plan, std::array{sums, rows}, {&result, 1}, nullptr);
  return result;
}

}  // namespace

RunningMoments::RunningMoments(const Product& product)
    : product_(&product),
      blocks_(ceil_div(product.depth(), std::clamp<int64_t>(16 * product.outputs() / product.groups, 32, 256))),
      block_size_(ceil_div(product.depth(), blocks_)),
      sums_(zeros({product.groups * blocks_, block_size_, block_size_})),
      waiting_(zeros({product.groups * blocks_, kWindowsAtATime, block_size_})) {}

void RunningMoments::add(const Tensor& input) {
  const int64_t pixels = input.elements() / input.shape()[product_->axis];
  for (int64_t window = 0; window < std::min(pixels, kWindowsOfSample); ++window) {
    take_window(input, pixels <= kWindowsOfSample ? window : static_cast<int64_t>(random_() % pixels));
    if (++waiting_count_ == kWindowsAtATime) add_waiting();
  }
}

void RunningMoments::take_window(const Tensor& input, int64_t pixel) {
  const AroundAxis layout(input.shape(), product_->axis);
  const int64_t width = layout.inner > 1 ? input.shape()[-1] : 1;
  const int64_t height = layout.inner / width;
  const float* image = input.values<float>().data() + pixel / layout.inner * layout.channels * layout.inner;
  const Window& rows = product_->rows;
  const Window& columns = product_->columns;

  // Where each tap reads in a plane, or -1. A transposed convolution's taps go to different results, so each of its
  // windows has only one.
  std::vector<int64_t> offsets(product_->taps(), -1);
  if (product_->node->op == "ConvTranspose") {
    offsets[random_() % offsets.size()] = pixel % layout.inner;
  } else {
    const auto start = [](const Window& window, int64_t place, int64_t length) {
      // Windows that do not overlap are patches, which seldom have padding.
      const bool is_patch = window.stride == window.extent() && length >= window.stride;
      return is_patch ? std::min(place / window.stride, length / window.stride - 1) * window.stride
                      : place - window.extent() / 2;
    };
    const int64_t top = start(rows, pixel % layout.inner / width, height);
    const int64_t left = start(columns, pixel % width, width);
    for (int64_t tap = 0; tap < product_->taps(); ++tap) {
      const int64_t y = top + tap / columns.size * rows.dilation;
      const int64_t x = left + tap % columns.size * columns.dilation;
      if (y >= 0 && y < height && x >= 0 && x < width) offsets[tap] = y * width + x;
    }
  }

  float* const first = waiting_.values<float>().data() + waiting_count_ * block_size_;
  for (int64_t group = 0; group < product_->groups; ++group) {
    float* row = first + group * blocks_ * kWindowsAtATime * block_size_;
    int64_t place = 0;
    for (int64_t channel = 0; channel < product_->inputs(); ++channel, image += layout.inner) {
      for (const int64_t offset : offsets) {
        if (place == block_size_) row += kWindowsAtATime * block_size_, place = 0;
        row[place++] = offset >= 0 && std::isfinite(image[offset]) ? image[offset] : 0;
      }
    }
  }
}

void RunningMoments::add_waiting() {
  sums_ = plus_products(sums_, waiting_);
  windows_ += std::exchange(waiting_count_, 0);
  std::ranges::fill(waiting_.values<float>(), 0);
}

void RunningMoments::finish() {
  add_waiting();
  waiting_ = {};
  for (float& sum : sums_.values<float>()) sum /= static_cast<float>(std::max<int64_t>(windows_, 1));
}

}  // namespace tercel::quantize
