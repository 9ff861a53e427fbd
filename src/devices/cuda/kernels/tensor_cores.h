#pragma once

// A warp's matrix products. Only the branches for tensor cores know how those lay out their operands.

#include "devices/cuda/kernels/warps.h"

namespace tercel::cuda {

/// How factors are multiplied. Sums are always f32.
enum class Math : std::uint8_t {
  f32,  ///< Without tensor cores.
  /// f32 on tensor cores: each factor is the sum of two TF32 numbers. An infinite factor gives NaN.
  split_f32,
  tf32,
  f16,
};

template <Math kMath>
using ElementOf = std::conditional_t<kMath == Math::f16, Float16, float>;

/// A product takes this much of each row of its factors at a time.
inline constexpr int kSlabBytes = 64;

/// A lane's share of 16 by 8 sums.
struct Fragment {
  static constexpr int kRows = 16;
  static constexpr int kColumns = 8;
  static constexpr int kLanesOfRow = kLanes == 1 ? 1 : 4;
  static constexpr int kOwnRows = kRows * kLanesOfRow / kLanes;
  static constexpr int kOwnColumns = kColumns / kLanesOfRow;

  TERCEL_KERNEL_CODE static int row(int own) { return own_lane() / kLanesOfRow + own * (kRows / kOwnRows); }
  TERCEL_KERNEL_CODE static int column(int own) { return own_lane() % kLanesOfRow * kOwnColumns + own; }

  template <class Body>
  TERCEL_KERNEL_CODE static void for_each_own(const Body& body) {
    unrolled<kOwnRows>([&](int i) { unrolled<kOwnColumns>([&](int j) { body(i, j); }); });
  }

  Floats<kOwnColumns> rows[kOwnRows];
};

#if __CUDA_ARCH__ >= 800

/// Four blocks of 8 rows by 16 bytes. Lane `8 * block + row` says where that row is in shared memory.
template <bool kTransposes = false>
__device__ __forceinline__ void load_blocks(std::uint32_t* to, const void* row) {
  const auto from = static_cast<unsigned>(__cvta_generic_to_shared(row));
  if constexpr (kTransposes) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(from));
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(from));
  }
}

/// A lane's share of a slab of one factor.
template <int kCount>
struct Registers {
  static constexpr std::uint32_t kTf32Bits = 0xFFFFE000U;

  /// Tensor cores would cut f32 to TF32, and not round it. One of two split factors may be cut, which is quicker: the
  /// product of the low parts, which is left out, still has no bias.
  template <Math kMath, bool kMayCut = false>
  __device__ __forceinline__ void round() {
    unrolled<kCount>([&](int i) {
      const float whole = __uint_as_float(high[i]);
      if constexpr (kMath == Math::tf32) asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(high[i]) : "f"(whole));
      if constexpr (kMath == Math::split_f32) {
        if (!kMayCut) high[i] = (high[i] + 0x1000U) & kTf32Bits;
        low[i] = __float_as_uint(whole - __uint_as_float(kMayCut ? high[i] & kTf32Bits : high[i]));
      }
    });
  }

  std::uint32_t high[kCount];
  std::uint32_t low[kCount];  ///< What the rounding left out.
};

/// Takes half of a slab.
template <Math kMath>
__device__ __forceinline__ void mma(Fragment& sums, const std::uint32_t* a, const std::uint32_t* b) {
  auto& [top, bottom] = sums.rows;
  if constexpr (kMath == Math::f16) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(top.of[0]), "+f"(top.of[1]), "+f"(bottom.of[0]), "+f"(bottom.of[1])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
  } else {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(top.of[0]), "+f"(top.of[1]), "+f"(bottom.of[0]), "+f"(bottom.of[1])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
  }
}

template <Math kMath>
__device__ __forceinline__ void add_slab(Fragment& sums, const Registers<8>& a, const Registers<4>& b) {
  if constexpr (kMath == Math::split_f32) {
    // Tensor cores round their sums towards zero, which would add up over a long one.
    Fragment slab{};
    unrolled<2>([&](int half) {
      mma<kMath>(slab, a.low + 4 * half, b.high + 2 * half);
      mma<kMath>(slab, a.high + 4 * half, b.low + 2 * half);
    });
    unrolled<2>([&](int half) { mma<kMath>(slab, a.high + 4 * half, b.high + 2 * half); });
    Fragment::for_each_own([&](int i, int j) { sums.rows[i].of[j] += slab.rows[i].of[j]; });
  } else {
    unrolled<2>([&](int half) { mma<kMath>(sums, a.high + 4 * half, b.high + 2 * half); });
  }
}

#endif

template <int kDown, int kAcross, class T>
TERCEL_KERNEL_CODE void add_products_in_f32(Fragment (&sums)[kDown][kAcross], const T* a, const T* b, int pitch) {
  constexpr int kWidth = kPackWidth<T>;
  TERCEL_DO_NOT_UNROLL
  for (int depth = 0; depth < kSlabBytes / kPackBytes * kWidth; depth += kWidth) {
    Floats<kWidth> right[kAcross][Fragment::kOwnColumns];
    unrolled<kAcross * Fragment::kOwnColumns>([&](int own) {
      const int n = own / Fragment::kOwnColumns;
      const int j = own % Fragment::kOwnColumns;
      right[n][j] = widened(load_pack<kWidth>(b + (n * Fragment::kColumns + Fragment::column(j)) * pitch + depth));
    });
    unrolled<kDown * Fragment::kOwnRows>([&](int own) {
      const int m = own / Fragment::kOwnRows;
      const int i = own % Fragment::kOwnRows;
      const auto left = widened(load_pack<kWidth>(a + (m * Fragment::kRows + Fragment::row(i)) * pitch + depth));
      unrolled<kWidth * kAcross>([&](int step) {
        const int k = step / kAcross;
        const int n = step % kAcross;
        unrolled<Fragment::kOwnColumns>([&](int j) { sums[m][n].rows[i].of[j] += left.of[k] * right[n][j].of[k]; });
      });
    });
  }
}

/// Adds `a * transpose(b)` for one slab of each. Both are in shared memory, with rows `pitch` elements apart.
template <Math kMath, int kDown, int kAcross, class T>
TERCEL_KERNEL_CODE void add_products(Fragment (&sums)[kDown][kAcross], const T* a, const T* b, int pitch) {
#if __CUDA_ARCH__ >= 800
  if constexpr (kMath != Math::f32) {
    constexpr int kWidth = kPackWidth<T>;
    const int lane = own_lane();
    Registers<4> right[kAcross];
    unrolled<kAcross>([&](int n) {
      load_blocks(right[n].high, b + (n * Fragment::kColumns + lane % 8) * pitch + lane / 8 * kWidth);
      right[n].template round<kMath, true>();
    });
    unrolled<kDown>([&](int m) {
      Registers<8> left;
      const T* row = a + (m * Fragment::kRows + lane % 16) * pitch + lane / 16 * kWidth;
      unrolled<2>([&](int half) { load_blocks(left.high + 4 * half, row + 2 * half * kWidth); });
      left.round<kMath>();
      unrolled<kAcross>([&](int n) { add_slab<kMath>(sums[m][n], left, right[n]); });
    });
  } else {
    add_products_in_f32(sums, a, b, pitch);
  }
#else
  add_products_in_f32(sums, a, b, pitch);
#endif
}

/// Adds `a * b` on tensor cores, where `a` is a row of fragments that is a slab wide, and `b` is in shared memory.
template <Math kMath, int kAcross, class T>
TERCEL_KERNEL_CODE void add_weighted_rows([[maybe_unused]] Fragment (&sums)[kAcross],
                                          [[maybe_unused]] const Fragment* a, [[maybe_unused]] const T* b,
                                          [[maybe_unused]] int pitch) {
#if __CUDA_ARCH__ >= 800
  Registers<8> left;
  unrolled<8>([&](int own) {
    if constexpr (kMath == Math::f16) {
      left.high[own] = stored_as<Float16>(a[own / 2].rows[own % 2]).pairs[0];
    } else {
      // The instruction takes these for columns 0 and 4 of the lane. Reading the rows of `b` to match moves nothing.
      left.high[own] = __float_as_uint(a[own / 4].rows[own % 2].of[own / 2 % 2]);
    }
  });
  left.round<kMath>();
  unrolled<kAcross>([&](int n) {
    Registers<4> right;
    if constexpr (kMath == Math::f16) {
      load_blocks<true>(right.high, b + own_lane() * pitch + n * Fragment::kColumns);
    } else {
      unrolled<4>([&](int own) {
        const int row = own / 2 * Fragment::kColumns + Fragment::column(own % 2);
        right.high[own] = __float_as_uint(b[row * pitch + n * Fragment::kColumns + Fragment::row(0)]);
      });
    }
    right.round<kMath, true>();
    add_slab<kMath>(sums[n], left, right);
  });
#elif !defined(__CUDA_ARCH__)
  for (int k = 0; k < kSlabBytes / static_cast<int>(sizeof(T)); ++k) {
    for (int n = 0; n < kAcross; ++n) {
      const auto right = widened(load_pack<Fragment::kColumns>(b + k * pitch + n * Fragment::kColumns));
      const Fragment& left = a[k / Fragment::kColumns];
      Fragment::for_each_own(
          [&](int i, int j) { sums[n].rows[i].of[j] += left.rows[i].of[k % Fragment::kColumns] * right.of[j]; });
    }
  }
#endif
}

}  // namespace tercel::cuda
