#include "floats.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "failure.h"

namespace tercel::cli {
namespace {

Float16 to_f16(float value) {
  // Counting in units of the last place carries a rounded-up mantissa into the exponent, and covers subnormals.
  const float magnitude = std::min(std::abs(value), 65536.0F);
  const int exponent = std::max(std::ilogb(magnitude), -14);
  const long bits = ((exponent + 14) << 10) + std::lrint(std::ldexp(magnitude, 10 - exponent));
  return {static_cast<std::uint16_t>(bits | (std::signbit(value) ? 0x8000 : 0))};
}

BFloat16 to_bf16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  return {static_cast<std::uint16_t>((bits + 0x7fff + ((bits >> 16) & 1)) >> 16)};
}

std::uint8_t to_u8(float value) { return static_cast<std::uint8_t>(std::lrint(std::clamp(value, 0.0F, 255.0F))); }

}  // namespace

bool is_floating(DType dtype) {
  return dtype == DType::f32 || dtype == DType::f16 || dtype == DType::bf16 || dtype == DType::f64;
}

Tensor from_floats(std::span<const float> values, DType dtype, const Shape& shape) {
  Tensor tensor(dtype, shape);
  switch (dtype) {
    case DType::f32: std::ranges::copy(values, tensor.values<float>().begin()); break;
    case DType::f64: std::ranges::copy(values, tensor.values<double>().begin()); break;
    case DType::f16: std::ranges::transform(values, tensor.values<Float16>().begin(), to_f16); break;
    case DType::bf16: std::ranges::transform(values, tensor.values<BFloat16>().begin(), to_bf16); break;
    case DType::u8: std::ranges::transform(values, tensor.values<std::uint8_t>().begin(), to_u8); break;
    default: fail("expected a floating type or u8, got {}", to_string(dtype));
  }
  return tensor;
}

}  // namespace tercel::cli
