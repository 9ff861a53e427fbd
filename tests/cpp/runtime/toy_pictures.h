#pragma once

// A small graph for each task, and inputs for them.

#include <algorithm>
#include <cmath>

#include "runtime/toy_network.h"
#include "tercel/frame.h"

namespace tercel::toy {

inline Tensor waves(const Shape& shape) {
  Tensor tensor(DType::f32, shape);
  float angle = 0;
  for (float& element : tensor.values<float>()) element = 0.3F * std::sin(++angle);
  return tensor;
}

inline Frame speckled(int width, int height) {
  Frame frame = Frame::allocate(PixelFormat::rgb, width, height);
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < 3 * width; ++x) frame.row(0, y)[x] = static_cast<std::byte>(x * 37 + y * 101);
  }
  return frame;
}

/// Eight scores for each image of `x`.
inline std::string classifier(const std::vector<int64_t>& dims) {
  return graph({{"x", f32, dims}},
               {{"Conv", {"x", "first"}, {"a"}},
                {"BatchNormalization", {"a", "shifts", "shifts", "shifts", "variances"}, {"b"}},
                {"Relu", {"b"}, {"c"}},
                {"Conv", {"c", "second"}, {"d"}},
                {"GlobalAveragePool", {"d"}, {"e"}},
                {"Flatten", {"e"}, {"y"}},
                {"Exp", {"shifts"}, {"variances"}}},
               {{"y"}}) +
         weight("first", waves({16, 3, 3, 3})) + weight("shifts", waves({16})) + weight("second", waves({8, 16, 3, 3}));
}

/// Two boxes in the layout "end-to-end", which the picture moves a little.
inline std::string detector() {
  const std::vector<float> rows{1, 1, 6, 6, 0.4, -0.4, 8, 8, 15, 15, 0.3, 0.6};
  return graph({{"x", f32, {{1, 3, 16, 16}}}},
               {{"ReduceMean", {"x"}, {"mean"}}, {"Squeeze", {"mean"}, {"shift"}}, {"Add", {"rows", "shift"}, {"y"}}},
               {{"y"}}) +
         weight("rows", Tensor::borrow(rows.data(), {1, 2, 6}));
}

/// Mixes the colors of tiles of 32x32.
inline std::string filter() {
  return graph({{"x", f32, {{1, 3, 32, 32}}}}, {{"Conv", {"x", "mix"}, {"a"}}, {"Sigmoid", {"a"}, {"y"}}}, {{"y"}}) +
         weight("mix", waves({3, 3, 1, 1}));
}

}  // namespace tercel::toy
