#pragma once

// Quantised tensors. Codes of 8 bits have core operators, and wider ones become formulas.

#include "graph/build.h"

namespace tercel::compose {

/// `saturate(round(x / scale) + zero_point)`, in the type of `zero_point`. Ties round to even.
Value quantize(const Value& x, const Value& scale, const Value& zero_point);

/// The same for what is divided already.
inline Value quantize_steps(const Value& steps, const Value& zero_point) {
  return quantize(steps, scalar_like(1, steps), zero_point);
}

/// `(codes - zero_point) * scale`, in the type of `scale`. There need be no zero point.
Value dequantize(const Value& codes, const Value& scale, const Value& zero_point);

/// `codes - zero_point`.
inline Value centered(const Value& codes, const Value& zero_point, DType dtype = DType::f32) {
  return dequantize(codes, scalar(1, dtype), zero_point);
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
