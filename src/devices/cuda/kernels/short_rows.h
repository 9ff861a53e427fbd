#pragma once

#include "devices/cuda/kernels/fixed_epilogue.h"
#include "devices/cuda/kernels/warps.h"

namespace tercel::cuda {

/// Softmax or `Normalize` along rows that fit in a warp's registers, and so are read once.
struct ShortRowKernel {
  static constexpr int kMaxPacks = 256;
  /// With more, their requests to prefetch the same lines queue up.
  static constexpr int kFewRows = 256;

  template <class T, bool kIsSoftmax>
  struct Instance;

  void specialize(const auto& visit) const;
  void addresses(const auto& visit) { visit(x.first), epilogue.addresses(visit); }

  int blocks = 0;
  int rows = 0;
  int length = 0;
  bool is_softmax = false;
  float epsilon = 0;
  Rows x;
  FixedEpilogue epilogue;
};

template <class T, bool kIsSoftmax>
struct ShortRowKernel::Instance : ShortRowKernel {
  static constexpr int kWidth = kPackWidth<T>;
  static constexpr int kOwnPacks = kMaxPacks / kLanes;

  struct Shared {};

  template <class Block>
  TERCEL_KERNEL_CODE void operator()(const Block& block, Shared& /*shared*/) const {
    block.warps([&](int warp) {
      if (const int row = block.index * kBlockWarps + warp; row < rows) rescale(row);
    });
  }

  TERCEL_KERNEL_CODE void rescale(int row) const {
    const auto column_of = [](int own) { return (own * kLanes + own_lane()) * kWidth; };
    Pack<T> packs[kOwnPacks];
    unrolled<kOwnPacks>([&](int own) {
      if (column_of(own) >= length) return;
      packs[own] = load_pack<kWidth>(x.at<T>(row, column_of(own)));
      if (rows <= kFewRows) epilogue.prefetch<T>(column_of(own));
    });
    const auto fold = [&](float total, const auto& combine, const auto& term) {
      unrolled<kOwnPacks>([&](int own) {
        if (column_of(own) >= length) return;
        const Floats<kWidth> given = widened(packs[own]);
        unrolled<kWidth>([&](int i) { total = combine(total, term(given.of[i])); });
      });
      return across_lanes<kLanes>(total, combine);
    };
    const auto sum = [](float a, float b) { return a + b; };
    const auto itself = [](float v) { return v; };
    const auto count = static_cast<float>(length);
    // A NaN that the maximum misses is in the sum.
    const float centre = kIsSoftmax ? fold(
                                          -INFINITY, [](float a, float b) { return fmaxf(a, b); }, itself)
                                    : fold(0, sum, itself) / count;
    const auto moved = [&](float v) { return kIsSoftmax ? expf(v - centre) : v - centre; };
    const float spread = fold(0, sum, [&](float v) { return kIsSoftmax ? moved(v) : moved(v) * moved(v); });
    const float scale = 1 / (kIsSoftmax ? spread : sqrtf(spread / count + epsilon));

    // Reading the row again, from the cache, spares a copy of the epilogue for each pack.
    TERCEL_DO_NOT_UNROLL
    for (int own = 0; column_of(own) < length; ++own) {
      Floats<kWidth> y = widened(load_pack<kWidth>(x.at<T>(row, column_of(own))));
      unrolled<kWidth>([&](int i) { y.of[i] = moved(y.of[i]) * scale; });
      epilogue.finish<T>(row, column_of(own), y);
    }
  }
};

void ShortRowKernel::specialize(const auto& visit) const {
  with_element_type(x.first.dtype, [&]<class T>(T) {
    is_softmax ? visit(Instance<T, true>{*this}) : visit(Instance<T, false>{*this});
  });
}

}  // namespace tercel::cuda
