#include "formats/onnx/narrow_types.h"

#include <algorithm>
#include <cmath>

#include "base/elements.h"
#include "formats/onnx/operators.h"
#include "lowering/compose/quantization.h"
#include "support/text.h"

namespace tercel::onnx {

struct NarrowType {
  /// Which codes of a float are not finite numbers.
  enum class Specials { none, ieee, all_ones, negative_zero };

  int64_t data_type;
  int bits;
  DType wide;
  int exponent_bits = 0;
  int bias = 0;
  Specials specials{};
};

namespace {

using Specials = NarrowType::Specials;

constexpr NarrowType kNarrowTypes[] = {
    {17, 8, DType::f32, 4, 7, Specials::all_ones},        // float8e4m3fn
    {18, 8, DType::f32, 4, 8, Specials::negative_zero},   // float8e4m3fnuz
    {19, 8, DType::f32, 5, 15, Specials::ieee},           // float8e5m2
    {20, 8, DType::f32, 5, 16, Specials::negative_zero},  // float8e5m2fnuz
    {21, 4, DType::u8},                                   // uint4
    {22, 4, DType::i8},                                   // int4
    {23, 4, DType::f32, 2, 1},                            // float4e2m1
    {24, 8, DType::f32, 8, 127, Specials::all_ones},      // float8e8m0
    {25, 2, DType::u8},                                   // uint2
    {26, 2, DType::i8},                                   // int2
};

float narrow_float(const NarrowType& type, int code) {
  // A bare exponent has no sign and no zero.
  if (type.exponent_bits == type.bits) return code == 0xff ? NAN : std::ldexp(1.0F, code - type.bias);

  const int sign_bit = 1 << (type.bits - 1);
  const int mantissa_bits = type.bits - 1 - type.exponent_bits;
  const int magnitude = code % sign_bit;
  const int exponent = magnitude >> mantissa_bits;
  const int mantissa = magnitude % (1 << mantissa_bits);
  const float sign = code >= sign_bit ? -1 : 1;
  if (type.specials == Specials::all_ones && magnitude == sign_bit - 1) return NAN;
  if (type.specials == Specials::negative_zero && code == sign_bit) return NAN;
  if (type.specials == Specials::ieee && exponent == (1 << type.exponent_bits) - 1) {
    return mantissa == 0 ? sign * INFINITY : NAN;
  }
  const int significand = exponent == 0 ? mantissa : mantissa + (1 << mantissa_bits);
  return sign * std::ldexp(static_cast<float>(significand), std::max(exponent, 1) - type.bias - mantissa_bits);
}

}  // namespace

const NarrowType* find_narrow_type(int64_t data_type) {
  const NarrowType* found = std::ranges::find(kNarrowTypes, data_type, &NarrowType::data_type);
  return found != std::end(kNarrowTypes) ? found : nullptr;
}

int64_t packed_size(const NarrowType& type, int64_t elements) { return ceil_div(elements, 8 / type.bits); }

Value widen(const NarrowType& type, const Value& bytes, const Shape& shape) {
  const Value fields =
      compose::unpack_fields(bytes, type.bits, is_float(type.wide) ? DType::u8 : type.wide, shape.elements());
  if (!is_float(type.wide)) return reshape(fields, shape);
  std::vector<float> numbers(size_t{1} << type.bits);
  for (int code = 0; code < std::ssize(numbers); ++code) numbers[code] = narrow_float(type, code);
  return reshape(gather(literal(to_tensor(numbers)), cast(fields, DType::i32), 0), shape);
}

NarrowUse narrow_use(std::string_view domain, std::string_view op) {
  const auto is_one_of = [&](std::string_view names) { return std::ranges::count(split(names, ' '), op) > 0; };
  if (domain == "com.microsoft" && op == "DequantizeLinear") return NarrowUse::converts;
  if (!domain.empty()) return NarrowUse::computes;
  if (is_one_of("Cast DequantizeLinear Shape Size")) return NarrowUse::converts;
  const bool moves = is_one_of("Constant ConstantOfShape Flatten Identity Reshape Squeeze Transpose Unsqueeze");
  return moves ? NarrowUse::moves : NarrowUse::computes;
}

void refuse_narrow(int64_t data_type) {
  fail(ErrorCode::unsupported, "element type {} is supported only for weights that DequantizeLinear or Cast reads",
       type_name(data_type));
}

}  // namespace tercel::onnx
