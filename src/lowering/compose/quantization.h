#pragma once

// Quantised tensors. Arithmetic on them is done in f32, where the tuned kernels are.

#include "graph/build.h"

namespace tercel::compose {

/// `saturate(round(steps) + zero_point)`, in the type of `zero_point`. Ties round to even.
Value quantize_steps(const Value& steps, const Value& zero_point);

inline Value quantize(const Value& x, const Value& scale, const Value& zero_point) {
  return quantize_steps(x / scale, zero_point);
}

/// `codes - zero_point` as f32. There need be no zero point.
Value centered(const Value& codes, const Value& zero_point);

inline Value dequantize(const Value& codes, const Value& scale, const Value& zero_point) {
  return centered(codes, zero_point) * scale;
}

/// The first `count` fields of `bits` bits along the last axis of a u8 tensor, lowest bits first, as u8 or i8.
Value unpack_fields(const Value& bytes, int64_t bits, DType dtype, int64_t count);

struct Quantized {
  Value codes;
  Value scale;
  Value zero_point;
};

/// `x` as u8, over the range of its own elements and zero.
Quantized quantize_dynamically(const Value& x);

}  // namespace tercel::compose
