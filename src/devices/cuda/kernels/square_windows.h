#pragma once

#include <iterator>

#include "devices/cuda/kernels/fixed_epilogue.h"
#include "devices/cuda/kernels/slide.h"

namespace tercel::cuda {

/// The usual depthwise convolutions and max pools, unrolled. A thread makes a pack of channels of two neighbours in a
/// row, which share their loads.
struct SquareWindowKernel {
  struct Form {
    int size;
    int stride;
    bool is_max_pool;
  };
  static constexpr Form kForms[]{{3, 1, false}, {3, 2, false}, {5, 1, false}, {5, 2, false},
                                 {7, 1, false}, {2, 2, true},  {3, 2, true},  {5, 1, true}};
  static constexpr int kPixels = 2;
  /// Channels of a thread, where whole packs would leave much of the GPU idle.
  static constexpr int kFewChannels = 2;

  template <class T, int kWidth, int kSize, int kStride, bool kIsMaxPool>
  struct Instance;

  void specialize(const auto& visit) const;
  void addresses(const auto& visit) { visit(x), visit(weights), epilogue.addresses(visit); }

  int threads = 0;
  int form = 0;
  bool takes_few_channels = false;
  Address x;
  Address weights;  ///< [rows, columns, channels]
  Slide down;
  Slide across;
  int image_pitch = 0;

  // Of the result:
  Divisor packs;  ///< Of a pixel.
  Divisor pairs;  ///< Of pixels, in a row.
  Divisor height;
  int width = 1;
  FixedEpilogue epilogue;
};

template <class T, int kWidth, int kSize, int kStride, bool kIsMaxPool>
struct SquareWindowKernel::Instance : SquareWindowKernel {
  static constexpr int kSpan = kSize + (kPixels - 1) * kStride;

  TERCEL_KERNEL_CODE void operator()(int thread) const {
    const int channel = packs.take(thread) * kWidth;
    const int column = pairs.take(thread) * kPixels;
    const int first = thread * width + column;
    const int top = down.start_of(height.take(thread));
    const int left = across.start_of(column);
    const T* image = x.as<T>() + (thread * image_pitch + channel);

    const Floats<kWidth> nothing = uniform<kWidth>(kIsMaxPool ? -INFINITY : 0);
    const Pack<T, kWidth> padding = stored_as<T>(nothing);
    Floats<kWidth> totals[kPixels]{nothing, nothing};
    const auto take_row = [&](int row) {
      Pack<T, kWidth> taps[kSpan];
      unrolled<kSpan>([&](int tap) {
        const bool is_inside = down.is_inside(top + row) && across.is_inside(left + tap);
        taps[tap] = padding;
        if (is_inside) taps[tap] = load_pack<kWidth>(image + ((top + row) * down.pitch + (left + tap) * across.pitch));
      });
      unrolled<kSize>([&](int tap) { take_tap(totals, taps + tap, row * kSize + tap, channel); });
    };
    if constexpr (kSize <= 3 || kWidth == kFewChannels) {
      unrolled<kSize>(take_row);
    } else {
      TERCEL_DO_NOT_UNROLL
      for (int row = 0; row < kSize; ++row) take_row(row);
    }

    TERCEL_DO_NOT_UNROLL
    for (int pixel = 0; pixel < kPixels && column + pixel < width; ++pixel) {
      epilogue.finish<T>(first + pixel, channel, totals[0]);
      totals[0] = totals[1];
    }
  }

  TERCEL_KERNEL_CODE void take_tap(Floats<kWidth> (&totals)[kPixels], const Pack<T, kWidth>* taps, int tap,
                                   int channel) const {
    Floats<kWidth> weight{};
    if constexpr (!kIsMaxPool)
      weight = widened(load_pack<kWidth>(weights.as<T>() + (tap * packs.value() * kWidth + channel)));
    unrolled<kPixels>([&](int pixel) {
      const Floats<kWidth> given = widened(taps[pixel * kStride]);
      unrolled<kWidth>([&](int i) {
        float& total = totals[pixel].of[i];
        total = kIsMaxPool ? max_or_nan(total, given.of[i]) : total + given.of[i] * weight.of[i];
      });
    });
  }
};

void SquareWindowKernel::specialize(const auto& visit) const {
  with_element_type(x.dtype, [&]<class T>(T) {
    with_constant<std::size(kForms)>(form, [&]<int kIndex>(std::integral_constant<int, kIndex>) {
      constexpr Form kForm = kForms[kIndex];
      takes_few_channels ? visit(Instance<T, kFewChannels, kForm.size, kForm.stride, kForm.is_max_pool>{*this})
                         : visit(Instance<T, kPackWidth<T>, kForm.size, kForm.stride, kForm.is_max_pool>{*this});
    });
  });
}

}  // namespace tercel::cuda
