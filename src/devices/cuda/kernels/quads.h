#pragma once

// Kernels compute in f32, whatever is stored, and four neighbours at a time: that makes one 16-byte access of memory.

#include <cmath>

#include "devices/cuda/kernels/indices.h"

#ifdef __CUDACC__
#include <cuda_fp16.h>
#endif

namespace tercel::cuda {

inline constexpr int kQuad = 4;

template <class T>
struct alignas(kQuad * sizeof(T)) QuadOf {
  T of[kQuad];
};
using Quad = QuadOf<float>;

/// Has `function(lane)` in each lane.
template <class Function>
TERCEL_KERNEL_CODE Quad quad_of(const Function& function) {
  return {{function(0), function(1), function(2), function(3)}};
}

TERCEL_KERNEL_CODE Quad repeated(float x) { return {{x, x, x, x}}; }

/// The types that the functions below load and store.
constexpr bool is_read_as_float(DType dtype) {
  return dtype == DType::f32 || dtype == DType::f16 || dtype == DType::boolean || dtype == DType::u8;
}

TERCEL_KERNEL_CODE float widened(float x) { return x; }

TERCEL_KERNEL_CODE float widened(Float16 x) {
#ifdef __CUDA_ARCH__
  return __half2float(__ushort_as_half(x.bits));
#else
  const int exponent = (x.bits >> 10) & 31;
  const auto fraction = static_cast<float>(x.bits & 1023);
  const float finite = std::ldexp(exponent == 0 ? 2 * fraction : 1024 + fraction, exponent - 25);
  const float magnitude = exponent < 31 ? finite : fraction == 0 ? INFINITY : NAN;
  return x.bits >> 15 ? -magnitude : magnitude;
#endif
}

TERCEL_KERNEL_CODE Float16 halved(float x) {
#ifdef __CUDA_ARCH__
  return {__half_as_ushort(__float2half_rn(x))};
#else
  int magnitude = std::isnan(x) ? 0x7E00 : 0x7C00;
  if (std::abs(x) < 65520) {
    const int exponent = greater(std::ilogb(x), -14);
    magnitude = ((exponent + 14) << 10) + static_cast<int>(std::rint(std::ldexp(std::abs(x), 10 - exponent)));
  }
  return {static_cast<std::uint16_t>(magnitude | (std::signbit(x) ? 0x8000 : 0))};
#endif
}

TERCEL_KERNEL_CODE float load(const Address& from, int index) {
  if (from.dtype == DType::f32) return from.as<float>()[index];
  return from.dtype == DType::f16 ? widened(from.as<Float16>()[index]) : from.as<std::uint8_t>()[index];
}

TERCEL_KERNEL_CODE void store(const Address& to, int index, float x) {
  if (to.dtype == DType::f32) {
    to.as<float>()[index] = x;
  } else if (to.dtype == DType::f16) {
    to.as<Float16>()[index] = halved(x);
  } else {
    to.as<std::uint8_t>()[index] = static_cast<std::uint8_t>(x);
  }
}

/// Whether these elements are an aligned quad. Buffers themselves are aligned.
TERCEL_KERNEL_CODE bool is_whole(const Address& tensor, int index, int stride, int count) {
  return stride == 1 && count == kQuad && (tensor.offset + index) % kQuad == 0;
}

template <class T>
TERCEL_KERNEL_CODE Quad load_whole(const Address& from, int index) {
  const QuadOf<T> stored = *reinterpret_cast<const QuadOf<T>*>(from.as<T>() + index);
  return quad_of([&](int lane) { return widened(stored.of[lane]); });
}

/// Only the first `count` lanes mean anything.
TERCEL_KERNEL_CODE Quad load(const Address& from, int index, int stride, int count) {
  if (is_whole(from, index, stride, count)) {
    if (from.dtype == DType::f32) return load_whole<float>(from, index);
    if (from.dtype == DType::f16) return load_whole<Float16>(from, index);
  }
  if (stride == 0) return repeated(load(from, index));
  return quad_of([&](int lane) { return lane < count ? load(from, index + lane * stride) : 0; });
}

TERCEL_KERNEL_CODE void store(const Address& to, int index, int stride, int count, const Quad& x) {
  const bool whole = is_whole(to, index, stride, count);
  if (whole && to.dtype == DType::f32) {
    *reinterpret_cast<Quad*>(to.as<float>() + index) = x;
  } else if (whole && to.dtype == DType::f16) {
    *reinterpret_cast<QuadOf<Float16>*>(to.as<Float16>() +
                                        index) = {{halved(x.of[0]), halved(x.of[1]), halved(x.of[2]), halved(x.of[3])}};
  } else {
    TERCEL_UNROLL
    for (int lane = 0; lane < kQuad; ++lane) {
      if (lane < count) store(to, index + lane * stride, x.of[lane]);
    }
  }
}

/// A row that threads share out in parts of `width` elements, of which the last may be short.
struct Row {
  struct Part {
    int start;
    int count;
  };

  Row() = default;
  explicit Row(std::int64_t elements, int part_width = kQuad)
      : length(static_cast<int>(elements)), width(part_width), parts((elements + width - 1) / width) {}

  /// Returns the thread's part, and leaves the number of its row in `thread`.
  TERCEL_KERNEL_CODE Part take(int& thread) const {
    const int start = parts.take(thread) * width;
    return {start, lesser(length - start, width)};
  }

  /// For a tensor of such rows.
  int threads(std::int64_t elements) const { return static_cast<int>(elements / length * parts.value()); }

  int length = 1;
  int width = 1;
  Divisor parts;
};

}  // namespace tercel::cuda
