#pragma once

// How a kernel finds its elements. A kernel is plain data with a body that the GPU and the host can both run:
//
// - One with a count of `threads` is called once for each, in any order.
// - One with a `Shared` type is called once for each of its `blocks`, and works in phases: `block.each(body)` calls
//   `body` for all threads of the block, and then has them wait for each other. `block.threads(body)` and
//   `block.warps(body)` do not wait: `block.sync()` does, and so does `block.any(holds)`.
// - One that has `specialize(visit)` stands for several, and calls `visit` with the one that suits its fields.
//
// A tensor has fewer than 2^31 elements, so all indices are 32-bit.

#include <cstddef>
#include <cstdint>

#include "tercel/dtype.h"

#ifdef __CUDACC__
#define TERCEL_KERNEL_CODE __host__ __device__ __forceinline__
#define TERCEL_RARE_KERNEL_CODE __host__ __device__ __noinline__ inline
#else
#define TERCEL_KERNEL_CODE inline
#define TERCEL_RARE_KERNEL_CODE inline
#endif

// An array stays in registers only if every index into it is known to the compiler.
#ifdef __CUDA_ARCH__
#define TERCEL_UNROLL _Pragma("unroll")
#define TERCEL_DO_NOT_UNROLL _Pragma("unroll 1")
#else
#define TERCEL_UNROLL
#define TERCEL_DO_NOT_UNROLL
#endif

namespace tercel::cuda {

inline constexpr int kBlockThreads = 256;

/// Of more than one place each.
inline constexpr int kMaxAxes = 8;

/// A tensor's first element. A plan knows it as a place in one of its buffers, and each run fills in `base`.
struct Address {
  std::byte* base = nullptr;
  int buffer = -1;
  int offset = 0;  ///< In elements, from the start of the buffer. `base` includes it.
  DType dtype{};

  template <class T>
  TERCEL_KERNEL_CODE T* as() const {
    return reinterpret_cast<T*>(base);
  }
};

/// Divides numbers below 2^31 with a multiplication and a shift, since a GPU has no instruction that divides.
class Divisor {
 public:
  Divisor() = default;
  explicit Divisor(std::int64_t value) : value_(static_cast<int>(value)) {
    while ((std::int64_t{1} << shift_) < value) ++shift_;
    factor_ = static_cast<std::uint32_t>((((std::int64_t{1} << shift_) - value) << 32) / value + 1);
  }

  TERCEL_KERNEL_CODE int value() const { return value_; }

  /// Returns the remainder, and leaves the quotient in `number`.
  TERCEL_KERNEL_CODE int take(int& number) const {
    const auto whole = static_cast<std::uint32_t>(number);
    const auto high = static_cast<std::uint32_t>((std::uint64_t{whole} * factor_) >> 32);
    number = static_cast<int>((high + whole) >> shift_);
    return static_cast<int>(whole) - number * value_;
  }

 private:
  int value_ = 1;
  std::uint32_t factor_ = 1;
  int shift_ = 0;
};

/// A number for each axis, the innermost first.
struct PerAxis {
  int of[kMaxAxes]{};
};

/// A shape, the innermost axis first.
struct Axes {
  int rank = 1;
  Divisor sizes[kMaxAxes];

  TERCEL_KERNEL_CODE PerAxis place_of(int index) const {
    PerAxis place;
    TERCEL_UNROLL
    for (int axis = 0; axis < kMaxAxes; ++axis) {
      if (axis == rank) break;
      place.of[axis] = sizes[axis].take(index);
    }
    return place;
  }

  TERCEL_KERNEL_CODE int offset_of(const PerAxis& place, const PerAxis& strides) const {
    int offset = 0;
    TERCEL_UNROLL
    for (int axis = 0; axis < kMaxAxes; ++axis) {
      if (axis == rank) break;
      offset += place.of[axis] * strides.of[axis];
    }
    return offset;
  }
};

/// A tensor that is read or written along some `Axes`.
struct Strided {
  Address first;
  PerAxis strides;
};

template <class T>
TERCEL_KERNEL_CODE T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
TERCEL_KERNEL_CODE T greater(T a, T b) {
  return b > a ? b : a;
}

template <class T>
TERCEL_KERNEL_CODE T clamped(T x, T low, T high) {
  return lesser(greater(x, low), high);
}

}  // namespace tercel::cuda
