#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "tercel/export.h"

namespace tercel {

/// A tensor's element type. A boolean takes one byte, 0 or 1.
enum class DType : std::uint8_t { boolean, u8, u16, u32, u64, i8, i16, i32, i64, f16, bf16, f32, f64 };

/// Bytes in one element.
TERCEL_API std::size_t size_of(DType dtype);

/// "f32", "u8", "bool" and so on.
TERCEL_API std::string_view to_string(DType dtype);

/// The bits of an IEEE half-precision number.
struct Float16 {
  std::uint16_t bits;
};

/// The upper 16 bits of an f32.
struct BFloat16 {
  std::uint16_t bits;
};

/// The element type that the C++ type `T` stands for.
template <class T>
inline constexpr DType dtype_of = [] {
  using Plain = std::remove_cv_t<T>;
  if constexpr (std::is_same_v<Plain, bool>) {  // NOLINT(bugprone-branch-clone): discarded branches all look empty.
    return DType::boolean;
  } else if constexpr (std::is_same_v<Plain, Float16>) {
    return DType::f16;
  } else if constexpr (std::is_same_v<Plain, BFloat16>) {
    return DType::bf16;
  } else if constexpr (std::is_same_v<Plain, float>) {
    return DType::f32;
  } else if constexpr (std::is_same_v<Plain, double>) {
    return DType::f64;
  } else {
    static_assert(std::is_integral_v<Plain>, "no element type matches T");
    constexpr int narrowest = static_cast<int>(std::is_signed_v<Plain> ? DType::i8 : DType::u8);
    return static_cast<DType>(narrowest + (sizeof(T) >= 2) + (sizeof(T) >= 4) + (sizeof(T) >= 8));
  }
}();

}  // namespace tercel
