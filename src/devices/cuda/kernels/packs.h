#pragma once

// The tuned kernels know their element type when they are compiled, and move 16 bytes with each access of memory.

#include <type_traits>

#include "devices/cuda/kernels/quads.h"

namespace tercel::cuda {

inline constexpr int kPackBytes = 16;

template <class T>
inline constexpr int kPackWidth = kPackBytes / sizeof(T);

template <class T, int kWidth = kPackWidth<T>>
struct alignas(kWidth * sizeof(T) < kPackBytes ? kWidth * sizeof(T) : kPackBytes) Pack {
  T of[kWidth];
};

template <int kWidth>
using Floats = Pack<float, kWidth>;

/// Calls `body(i)` for each `i` below the count, in a loop that is unrolled.
template <int kCount, class Body>
TERCEL_KERNEL_CODE void unrolled(const Body& body) {
  TERCEL_UNROLL
  for (int i = 0; i < kCount; ++i) body(i);
}

/// Elements of f16 stay in pairs, as registers hold them. The compiler would take them apart and join them again.
template <int kWidth>
  requires(kWidth > 1)
struct alignas(2 * kWidth) Pack<Float16, kWidth> {
  std::uint32_t pairs[kWidth / 2];
};

template <class T, int kWidth>
TERCEL_KERNEL_CODE Floats<kWidth> widened(const Pack<T, kWidth>& pack) {
  Floats<kWidth> x;
  if constexpr (requires { pack.pairs; }) {
    unrolled<kWidth / 2>([&](int i) {
#ifdef __CUDA_ARCH__
      const float2 pair = __half22float2(reinterpret_cast<const __half2&>(pack.pairs[i]));
      x.of[2 * i] = pair.x, x.of[2 * i + 1] = pair.y;
#else
      for (const int half : {0, 1})
        x.of[2 * i + half] = widened(Float16{static_cast<std::uint16_t>(pack.pairs[i] >> 16 * half)});
#endif
    });
  } else {
    unrolled<kWidth>([&](int i) { x.of[i] = widened(pack.of[i]); });
  }
  return x;
}

template <class T, int kWidth>
TERCEL_KERNEL_CODE Pack<T, kWidth> stored_as(const Floats<kWidth>& x) {
  if constexpr (std::is_same_v<T, float>) {
    return x;
  } else if constexpr (kWidth == 1) {
    return {{halved(x.of[0])}};
  } else {
    Pack<T, kWidth> pack;
    unrolled<kWidth / 2>([&](int i) {
#ifdef __CUDA_ARCH__
      reinterpret_cast<__half2&>(pack.pairs[i]) = __floats2half2_rn(x.of[2 * i], x.of[2 * i + 1]);
#else
      pack.pairs[i] = halved(x.of[2 * i]).bits | std::uint32_t{halved(x.of[2 * i + 1]).bits} << 16;
#endif
    });
    return pack;
  }
}

template <int kWidth>
TERCEL_KERNEL_CODE Floats<kWidth> uniform(float number) {
  Floats<kWidth> x;
  unrolled<kWidth>([&](int i) { x.of[i] = number; });
  return x;
}

template <int kWidth, class T>
TERCEL_KERNEL_CODE Pack<T, kWidth> load_pack(const T* from) {
  return *reinterpret_cast<const Pack<T, kWidth>*>(from);
}

template <class T, int kWidth>
TERCEL_KERNEL_CODE void store_pack(T* to, const Floats<kWidth>& x) {
  *reinterpret_cast<Pack<T, kWidth>*>(to) = stored_as<T>(x);
}

/// Calls `visit` with a value of the type that stores `dtype`, which is f32 or f16.
void with_element_type(DType dtype, const auto& visit) { dtype == DType::f16 ? visit(Float16()) : visit(0.0F); }

/// Calls `visit` with `index` as an `std::integral_constant`.
template <int kCount>
void with_constant(int index, const auto& visit) {
  if constexpr (kCount > 0) {
    index == kCount - 1 ? visit(std::integral_constant<int, kCount - 1>()) : with_constant<kCount - 1>(index, visit);
  }
}

}  // namespace tercel::cuda
