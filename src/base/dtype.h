#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

#include "tercel/dtype.h"

namespace tercel {

using std::int64_t;
using std::size_t;

constexpr bool is_half(DType dtype) { return dtype == DType::f16 || dtype == DType::bf16; }
constexpr bool is_float(DType dtype) { return dtype >= DType::f16; }
constexpr bool is_unsigned(DType dtype) { return dtype >= DType::u8 && dtype <= DType::u64; }
constexpr bool is_integer(DType dtype) { return dtype >= DType::u8 && dtype <= DType::i64; }

/// The inverse of `to_string`.
std::optional<DType> dtype_named(std::string_view name);

float to_float(Float16 value);
float to_float(BFloat16 value);

/// These round to nearest, ties to even.
Float16 to_float16(double value);
BFloat16 to_bfloat16(double value);

/// Calls `body(std::type_identity<T>{})` with the C++ type of `dtype`'s elements.
template <class Body>
decltype(auto) visit_dtype(DType dtype, const Body& body) {
  switch (dtype) {
    case DType::boolean: return body(std::type_identity<bool>{});
    case DType::u8: return body(std::type_identity<std::uint8_t>{});
    case DType::u16: return body(std::type_identity<std::uint16_t>{});
    case DType::u32: return body(std::type_identity<std::uint32_t>{});
    case DType::u64: return body(std::type_identity<std::uint64_t>{});
    case DType::i8: return body(std::type_identity<std::int8_t>{});
    case DType::i16: return body(std::type_identity<std::int16_t>{});
    case DType::i32: return body(std::type_identity<std::int32_t>{});
    case DType::i64: return body(std::type_identity<std::int64_t>{});
    case DType::f16: return body(std::type_identity<Float16>{});
    case DType::bf16: return body(std::type_identity<BFloat16>{});
    case DType::f32: return body(std::type_identity<float>{});
    case DType::f64: break;
  }
  return body(std::type_identity<double>{});
}

}  // namespace tercel
