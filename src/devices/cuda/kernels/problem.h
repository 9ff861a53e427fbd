#pragma once

// What cuDNN and cuBLASLt are asked to compute, in their own terms, so that the plugin only passes numbers on and the
// tests can check those numbers on the host.

#include <array>
#include <cstdint>
#include <variant>

#include "tercel/dtype.h"

namespace tercel::cuda {

/// `result = alpha * op(weights) * op(x)`, for each of a batch. Matrices are column-major.
struct Product {
  /// Of one call. Both are multiples of 8, so that the next call's addresses are as well aligned.
  static constexpr std::int64_t kMaxBatch = 65'528;
  static constexpr std::int64_t kMaxColumns = 1 << 20;

  struct Matrix {
    std::int64_t rows = 1;  ///< As stored.
    std::int64_t columns = 1;
    std::int64_t pitch = 1;  ///< From a column to the next.
    std::int64_t batch_stride = 0;
    bool is_transposed = false;
  };

  Matrix weights;
  Matrix x;
  Matrix result;
  std::int32_t batch = 1;
  float alpha = 1;
};

/// A cross-correlation of `x`, or if it is transposed, the gradient that `x` gives that one's input.
struct Convolution {
  /// Sizes and strides are listed as batch, channels, rows, columns, whatever their order in memory is.
  struct Layout {
    std::array<std::int64_t, 4> sizes{};
    std::array<std::int64_t, 4> strides{};
  };
  using DownAndAcross = std::array<std::int64_t, 2>;

  Layout x;
  Layout weights;  ///< The number of groups follows from its second size.
  Layout result;
  DownAndAcross padding{};  ///< On both sides.
  DownAndAcross strides{};
  DownAndAcross dilations{};
  bool is_transposed = false;
};

/// Sums are always in f32.
struct Problem {
  std::variant<Product, Convolution> core;
  DType dtype = DType::f32;  ///< Of every tensor: f32 or f16.
  bool allows_tf32 = false;

  // What follows the core. The bias has an element for each channel, or row of a product.
  bool adds_bias = false;
  bool adds_residual = false;  ///< It has the result's layout.
  bool rectifies = false;

  /// In bytes, of all addresses.
  std::uint32_t alignment = 16;
};

struct Arguments {
  const void* x = nullptr;
  const void* weights = nullptr;
  const void* bias = nullptr;
  const void* residual = nullptr;
  void* result = nullptr;
  void* workspace = nullptr;  ///< Aligned to 256 bytes.
};

}  // namespace tercel::cuda
