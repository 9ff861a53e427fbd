#include "lowering/compose/quantization.h"

#include <cmath>

namespace tercel::compose {
namespace {

/// How many moves of its elements a quantised tensor is followed through, back to where it was quantised.
constexpr int kMaxMoves = 8;

Value rounded(const Value& x) { return unary(UnaryKind::round, x); }

/// Whether `codes` is what `quantize_steps` makes of something. Its operand then has the same numbers, as f32.
bool is_freshly_quantized(const Value& codes) {
  if (!codes.as<Cast>() || codes.operand(0).dtype() != DType::f32) return false;
  Value sum = codes.operand(0);
  for (int bound = 0; bound < 2 && sum.as<Binary>(); ++bound) sum = sum.operand(0);
  if (!sum.as<Binary>() || !sum.operand(0).as<Unary>() || !sum.operand(1).as<Cast>()) return false;
  const Value& zero_point = sum.operand(1).operand(0);
  return zero_point.dtype() == codes.dtype() &&
         quantize_steps(sum.operand(0).operand(0), zero_point).fingerprint() == codes.fingerprint();
}

bool only_moves_elements(const Value& x) {
  const auto* pool = x.as<Pool>();
  return x.as<Reshape>() || x.as<Transpose>() || x.as<Slice>() || (pool && pool->kind == ReduceKind::max);
}

/// The f32 value that `codes` was narrowed from, if there is one. With it, a quantised network never leaves f32.
Value before_narrowing(const Value& codes, int moves) {
  if (is_freshly_quantized(codes)) return codes.operand(0);
  if (moves == 0 || !only_moves_elements(codes)) return {};
  const Value source = before_narrowing(codes.operand(0), moves - 1);
  return source ? Value(codes.op(), {source}) : Value();
}

}  // namespace

Value quantize_steps(const Value& steps, const Value& zero_point) {
  const DType dtype = zero_point.dtype();
  require(is_integer(dtype), "expected an integer zero point, got {}", zero_point);
  const double levels = std::exp2(8.0 * size_of(dtype));
  const double lowest = is_unsigned(dtype) ? 0 : -levels / 2;
  return cast(clamp(rounded(steps) + cast(zero_point, steps.dtype()), lowest, lowest + levels - 1), dtype);
}

Value centered(const Value& codes, const Value& zero_point) {
  require(is_integer(codes.dtype()), "expected quantised integers, got {}", codes);
  Value numbers = before_narrowing(codes, kMaxMoves);
  if (!numbers) numbers = cast(codes, DType::f32);
  return zero_point ? numbers - cast(zero_point, DType::f32) : numbers;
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
