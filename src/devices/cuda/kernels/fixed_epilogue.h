#pragma once

#include "devices/cuda/kernels/functions.h"
#include "devices/cuda/kernels/packs.h"

namespace tercel::cuda {

/// A tensor as rows of adjacent elements. With a pitch of 0 it has a number for each channel.
struct Rows {
  TERCEL_KERNEL_CODE explicit operator bool() const { return first.buffer >= 0; }

  template <class T>
  TERCEL_KERNEL_CODE T* at(int row, int column) const {
    return first.as<T>() + (row * pitch + column);
  }

  Address first;
  int pitch = 0;
};

/// `activation(x * scale + bias + residual) + skip`, and the store of that. Most groups end so, and this takes a few
/// instructions for each element where the interpreter of `Epilogue` takes dozens.
struct FixedEpilogue {
  enum class Activation : std::uint8_t { none, clamp, leaky_relu, sigmoid, silu, gelu, gelu_tanh, hard_swish };

  /// Starts to fetch the numbers for a column's channels. With a small batch they come from memory on every run, and
  /// nothing else would hide the wait.
  template <class T>
  TERCEL_KERNEL_CODE void prefetch([[maybe_unused]] int column) const {
#ifdef __CUDA_ARCH__
    if (scale) asm volatile("prefetch.global.L1 [%0];" ::"l"(scale.at<T>(0, column)));
    if (bias) asm volatile("prefetch.global.L1 [%0];" ::"l"(bias.at<T>(0, column)));
#endif
  }

  /// The operands are of type `T`. The result is too, or it is f32.
  template <class T, int kWidth>
  TERCEL_KERNEL_CODE void finish(int row, int column, Floats<kWidth> x) const {
    const auto combine = [&](const Rows& with, int its_row, auto function) {
      const Floats<kWidth> term = widened(load_pack<kWidth>(with.at<T>(its_row, column)));
      unrolled<kWidth>([&](int i) { x.of[i] = function(x.of[i], term.of[i]); });
    };
    const auto add = [&](const Rows& term) { combine(term, row, [](float a, float b) { return a + b; }); };
    const auto apply = [&](auto function) { unrolled<kWidth>([&](int i) { x.of[i] = function(x.of[i]); }); };

    if (scale) {
      int image = row;
      rows_of_scale.take(image);
      combine(scale, image, [](float a, float b) { return a * b; });
    }
    if (bias) add(bias);
    if (residual) add(residual);
    if (activation == Activation::clamp) {
      apply([&](float v) { return min_or_nan(max_or_nan(v, low), high); });
    } else if (activation != Activation::none) {
      switch (activation) {
        case Activation::leaky_relu: apply([&](float v) { return v < 0 ? v * slope : v; }); break;
        case Activation::sigmoid: apply([](float v) { return logistic(v); }); break;
        case Activation::silu: apply([](float v) { return silu(v); }); break;
        case Activation::gelu: apply([](float v) { return gelu(v); }); break;
        case Activation::gelu_tanh: apply([](float v) { return gelu_tanh(v); }); break;
        default: apply([](float v) { return hard_swish(v); }); break;
      }
    }
    if (skip) add(skip);
    if (std::is_same_v<T, float> || result.first.dtype == DType::f32) {
      store_pack(result.at<float>(row, column), x);
    } else {
      store_pack(result.at<T>(row, column), x);
    }
  }

  void addresses(const auto& visit) {
    for (Rows* rows : {&scale, &bias, &residual, &skip, &result}) visit(rows->first);
  }

  Rows scale;
  Divisor rows_of_scale;  ///< How many rows each of its own serves: an image's, for squeeze-and-excite.
  Rows bias;
  Rows residual;
  Rows skip;
  Rows result;
  Activation activation{};
  float low = -INFINITY;
  float high = INFINITY;
  float slope = 0;
  DType dtype{};           ///< Of the operands.
  bool has_packs = false;  ///< Whether all rows are whole, aligned packs.
};

/// A fixed epilogue by itself. It starts from the sum of `parts` tensors, of its operands' type or of f32.
struct FixedMapKernel {
  template <class T, int kWidth>
  struct Instance;

  void specialize(const auto& visit) const;
  void addresses(const auto& visit) { visit(x.first), epilogue.addresses(visit); }

  int threads = 0;
  Divisor threads_of_row;
  Rows x;
  int parts = 1;
  int part_pitch = 0;
  FixedEpilogue epilogue;
};

template <class T, int kWidth>
struct FixedMapKernel::Instance : FixedMapKernel {
  TERCEL_KERNEL_CODE void operator()(int thread) const {
    const int column = threads_of_row.take(thread) * kWidth;
    const bool is_wide = std::is_same_v<T, float> || x.first.dtype == DType::f32;
    Floats<kWidth> sum =
        is_wide ? load_pack<kWidth>(x.at<float>(thread, column)) : widened(load_pack<kWidth>(x.at<T>(thread, column)));
    for (int part = 1; part < parts; ++part) {
      const Floats<kWidth> term = load_pack<kWidth>(x.at<float>(thread, column + part * part_pitch));
      unrolled<kWidth>([&](int i) { sum.of[i] += term.of[i]; });
    }
    epilogue.finish<T>(thread, column, sum);
  }
};

void FixedMapKernel::specialize(const auto& visit) const {
  with_element_type(epilogue.dtype, [&]<class T>(T) {
    epilogue.has_packs ? visit(Instance<T, kPackWidth<T>>{*this}) : visit(Instance<T, 1>{*this});
  });
}

}  // namespace tercel::cuda
