#include "base/dtype.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace tercel {
namespace {

constexpr std::array kNames{"bool", "u8", "u16", "u32", "u64", "i8", "i16", "i32", "i64", "f16", "bf16", "f32", "f64"};

/// Rounds to a 16-bit float that has `kFraction` fraction bits, and returns its bits.
template <int kFraction>
std::uint16_t round_to_16_bits(double value) {
  constexpr int kBias = (1 << (14 - kFraction)) - 1;
  constexpr int kInfinity = (2 * kBias + 1) << kFraction;
  const int sign = std::signbit(value) ? 0x8000 : 0;
  if (std::isnan(value)) return sign | kInfinity | (1 << (kFraction - 1));
  if (std::isinf(value)) return sign | kInfinity;
  const int exponent = std::max(std::ilogb(value), 1 - kBias);
  // The leading 1 stays in the significand, so a subnormal, or a carry into the exponent, needs no case of its own.
  const auto significand = static_cast<int>(std::nearbyint(std::ldexp(std::abs(value), kFraction - exponent)));
  return sign | std::min(((exponent + kBias - 1) << kFraction) + significand, kInfinity);
}

}  // namespace

size_t size_of(DType dtype) {
  return visit_dtype(dtype, []<class T>(std::type_identity<T>) { return sizeof(T); });
}

std::string_view to_string(DType dtype) { return kNames[static_cast<size_t>(dtype)]; }

std::optional<DType> dtype_named(std::string_view name) {
  const auto* found = std::ranges::find(kNames, name);
  return found == kNames.end() ? std::nullopt : std::optional(static_cast<DType>(found - kNames.begin()));
}

float to_float(Float16 value) {
  const std::uint32_t sign = (value.bits & 0x8000U) << 16;
  const std::uint32_t magnitude = value.bits & 0x7FFFU;
  if (magnitude < 0x0400) return std::copysign(static_cast<float>(magnitude) * 0x1p-24F, std::bit_cast<float>(sign));
  const std::uint32_t rebias = magnitude >= 0x7C00 ? 255 - 31 : 127 - 15;
  return std::bit_cast<float>(sign | ((magnitude << 13) + (rebias << 23)));
}

float to_float(BFloat16 value) { return std::bit_cast<float>(std::uint32_t{value.bits} << 16); }

Float16 to_float16(double value) { return {round_to_16_bits<10>(value)}; }

BFloat16 to_bfloat16(double value) { return {round_to_16_bits<7>(value)}; }

}  // namespace tercel
