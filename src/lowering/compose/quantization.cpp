#include "lowering/compose/quantization.h"

#include <cmath>

namespace tercel::compose {

Value quantize(const Value& x, const Value& scale, const Value& zero_point) {
  const DType dtype = zero_point.dtype();
  require(is_integer(dtype), "expected an integer zero point, got {}", zero_point);
  const Value zero = cast(zero_point, x.dtype());
  if (is_code(dtype) && x.dtype() == DType::f32) return {Quantize{dtype}, {x, scale, zero}};
  const double levels = std::exp2(8.0 * size_of(dtype));
  const double lowest = is_unsigned(dtype) ? 0 : -levels / 2;
  return cast(clamp(unary(UnaryKind::round, x / scale) + zero, lowest, lowest + levels - 1), dtype);
}

Value dequantize(const Value& codes, const Value& scale, const Value& zero_point) {
  require(is_integer(codes.dtype()), "expected quantised integers, got {}", codes);
  const Value zero = zero_point ? cast(zero_point, DType::f32) : scalar(0, DType::f32);
  if (is_code(codes.dtype())) return {Dequantize(), {codes, scale, zero}};
  return (cast(codes, scale.dtype()) - cast(zero, scale.dtype())) * scale;
}

Value unpack_fields(const Value& bytes, int64_t bits, DType dtype, int64_t count) {
  const auto spare = static_cast<double>(8 - bits);
  // Shifted to the top and back, a signed field gets its sign.
  const Value column = Value(Bitcast{dtype}, {reshape(bytes, {bytes.elements(), 1})});
  const Value shifts = cast(spare - iota(8 / bits) * static_cast<double>(bits), dtype);
  const Value raised = binary(BinaryKind::shift_left, column, shifts);
  const Value fields = binary(BinaryKind::shift_right, raised, scalar(spare, dtype));
  Shape shape = bytes.shape();
  shape[shape.rank() - 1] *= 8 / bits;
  return slice(reshape(fields, shape), shape.rank() - 1, 0, count);
}

Quantized quantize_dynamically(const Value& x) {
  const auto extreme = [&](ReduceKind kind) { return reshape(reduce(kind, x, all_axes(x.rank())), {}); };
  const Value zero = scalar_like(0, x);
  const Value low = minimum(extreme(ReduceKind::min), zero);
  const Value range = maximum(extreme(ReduceKind::max), zero) - low;
  const Value scale = select(equal(range, zero), scalar_like(1, x), range / 255);
  const Value zero_point = quantize(-low, scale, scalar(0, DType::u8));
  return {quantize(x, scale, zero_point), scale, zero_point};
}

}  // namespace tercel::compose
