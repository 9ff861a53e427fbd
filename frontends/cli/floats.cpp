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

float from_f16(Float16 value) {
  const int exponent = (value.bits >> 10) & 31;
  const auto mantissa = static_cast<float>(value.bits & 1023);
  float magnitude = exponent == 0 ? std::ldexp(mantissa, -24) : std::ldexp(mantissa + 1024, exponent - 25);
  if (exponent == 31) magnitude = mantissa == 0 ? INFINITY : NAN;
  return value.bits & 0x8000 ? -magnitude : magnitude;
}

BFloat16 to_bf16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  return {static_cast<std::uint16_t>((bits + 0x7fff + ((bits >> 16) & 1)) >> 16)};
}

float from_bf16(BFloat16 value) { return std::bit_cast<float>(std::uint32_t{value.bits} << 16); }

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

std::vector<float> to_floats(const Tensor& tensor) {
  std::vector<float> values(tensor.elements());
  switch (tensor.dtype()) {
    case DType::f32: std::ranges::copy(tensor.values<float>(), values.begin()); break;
    case DType::f64: std::ranges::copy(tensor.values<double>(), values.begin()); break;
    case DType::f16: std::ranges::transform(tensor.values<Float16>(), values.begin(), from_f16); break;
    case DType::bf16: std::ranges::transform(tensor.values<BFloat16>(), values.begin(), from_bf16); break;
    default: fail("expected a floating type, got {}", to_string(tensor.dtype()));
  }
  return values;
}

}  // namespace tercel::cli
