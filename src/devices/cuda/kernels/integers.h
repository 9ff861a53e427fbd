#pragma once

#include "devices/cuda/kernels/epilogue.h"

namespace tercel::cuda {

constexpr bool is_signed_integer(DType dtype) { return dtype >= DType::i8 && dtype <= DType::i64; }

constexpr int bits_in(DType dtype) {
  if (dtype == DType::boolean) return 8;
  if (is_half(dtype)) return 16;
  if (is_float(dtype)) return dtype == DType::f32 ? 32 : 64;
  return 8 << (static_cast<int>(dtype) - static_cast<int>(is_unsigned(dtype) ? DType::u8 : DType::i8));
}

/// An element of any type, as its bits. A signed integer's sign fills the rest.
TERCEL_KERNEL_CODE std::uint64_t load_bits(const Address& from, int index) {
  const int width = bits_in(from.dtype);
  if (width == 64) return from.as<std::uint64_t>()[index];
  const std::uint64_t bits = width == 32   ? from.as<std::uint32_t>()[index]
                             : width == 16 ? from.as<std::uint16_t>()[index]
                                           : from.as<std::uint8_t>()[index];
  const std::uint64_t sign = is_signed_integer(from.dtype) ? std::uint64_t{1} << (width - 1) : 0;
  return (bits ^ sign) - sign;
}

TERCEL_KERNEL_CODE void store_bits(const Address& to, int index, std::uint64_t bits) {
  switch (bits_in(to.dtype)) {
    case 8: to.as<std::uint8_t>()[index] = static_cast<std::uint8_t>(bits); break;
    case 16: to.as<std::uint16_t>()[index] = static_cast<std::uint16_t>(bits); break;
    case 32: to.as<std::uint32_t>()[index] = static_cast<std::uint32_t>(bits); break;
    default: to.as<std::uint64_t>()[index] = bits;
  }
}

/// Arithmetic of one integer type, done in 64 bits. Cutting a result to the type's width wraps it.
class Integers {
 public:
  using Bits = std::uint64_t;

  TERCEL_KERNEL_CODE explicit Integers(DType dtype) : width_(bits_in(dtype)), is_signed_(is_signed_integer(dtype)) {}

  TERCEL_KERNEL_CODE Bits apply(UnaryKind kind, Bits x) const {
    if (kind == UnaryKind::abs) return magnitude(x);
    if (kind == UnaryKind::sign) return is_negative(x) ? kMinusOne : x != 0 ? 1 : 0;
    return kind == UnaryKind::neg ? 0 - x : ~x;
  }

  TERCEL_KERNEL_CODE Bits apply(BinaryKind kind, Bits a, Bits b) const {
    switch (kind) {
      case BinaryKind::add: return a + b;
      case BinaryKind::sub: return a - b;
      case BinaryKind::mul: return a * b;
      case BinaryKind::pow: return power(a, b);
      case BinaryKind::min: return compare(CompareKind::less, b, a) ? b : a;
      case BinaryKind::max: return compare(CompareKind::less, a, b) ? b : a;
      case BinaryKind::prelu: return is_negative(a) ? a * b : a;
      case BinaryKind::bit_and: return a & b;
      case BinaryKind::bit_or: return a | b;
      case BinaryKind::bit_xor: return a ^ b;
      case BinaryKind::shift_left: return shifts_all_out(b) ? 0 : a << b;
      case BinaryKind::shift_right: {
        const Bits sign = is_negative(a) ? kMinusOne : 0;
        return shifts_all_out(b) ? sign : ((a ^ sign) >> b) ^ sign;
      }
      default: return b == 0 ? 0 : divide(kind, a, b);
    }
  }

  TERCEL_KERNEL_CODE bool compare(CompareKind kind, Bits a, Bits b) const {
    const Bits bias = is_signed_ ? Bits{1} << 63 : 0;
    return holds(kind, a ^ bias, b ^ bias);
  }

  TERCEL_KERNEL_CODE float to_float(Bits x) const {
    return is_signed_ ? static_cast<float>(static_cast<std::int64_t>(x)) : static_cast<float>(x);
  }

  /// Truncates and saturates, and NaN becomes 0.
  TERCEL_KERNEL_CODE Bits from_float(float x) const {
    const Bits highest = kMinusOne >> (64 - width_ + (is_signed_ ? 1 : 0));
    const Bits lowest = is_signed_ ? ~highest : 0;
    if (std::isnan(x)) return 0;
    if (x >= to_float(highest)) return highest;
    if (x <= to_float(lowest)) return lowest;
    return x < 0 ? 0 - static_cast<Bits>(-x) : static_cast<Bits>(x);
  }

 private:
  static constexpr Bits kMinusOne = ~Bits{0};

  TERCEL_KERNEL_CODE bool is_negative(Bits x) const { return is_signed_ && x >> 63 != 0; }
  TERCEL_KERNEL_CODE Bits magnitude(Bits x) const { return is_negative(x) ? 0 - x : x; }
  TERCEL_KERNEL_CODE bool shifts_all_out(Bits count) const { return count >= static_cast<Bits>(width_); }

  TERCEL_KERNEL_CODE Bits divide(BinaryKind kind, Bits a, Bits b) const {
    const bool signs_differ = is_negative(a) != is_negative(b);
    const Bits size = magnitude(a) / magnitude(b);
    const Bits quotient = signs_differ ? 0 - size : size;
    if (kind == BinaryKind::div) return quotient;
    const Bits remainder = a - quotient * b;
    return kind == BinaryKind::mod && remainder != 0 && signs_differ ? remainder + b : remainder;
  }

  TERCEL_KERNEL_CODE Bits power(Bits base, Bits exponent) const {
    if (is_negative(exponent) && magnitude(base) != 1) return 0;
    Bits result = 1;
    for (Bits rest = magnitude(exponent); rest != 0; rest >>= 1, base *= base) result *= (rest & 1) != 0 ? base : 1;
    return result;
  }

  int width_;
  bool is_signed_;
};

/// One element-wise step on types that an epilogue does not take. In pictures' networks these are indices, and few.
/// A cast to the operand's own type copies, whatever that type is.
struct IntegerKernel {
  TERCEL_KERNEL_CODE void operator()(int thread) const {
    const PerAxis place = axes.place_of(thread);
    const auto index_in = [&](const Strided& tensor) { return axes.offset_of(place, tensor.strides); };
    const auto operand = [&](int i) { return load_bits(operands[i].first, index_in(operands[i])); };
    const int index = index_in(result);
    const auto put = [&](std::uint64_t bits) { store_bits(result.first, index, bits); };
    const DType from = operands[0].first.dtype;
    const DType to = result.first.dtype;
    const Integers numbers(from);
    if (operation.family == Operation::Family::unary) {
      put(numbers.apply(operation.as<UnaryKind>(), operand(0)));
    } else if (operation.family == Operation::Family::binary) {
      put(numbers.apply(operation.as<BinaryKind>(), operand(0), operand(1)));
    } else if (operation.family == Operation::Family::compare) {
      put(numbers.compare(operation.as<CompareKind>(), operand(0), operand(1)) ? 1 : 0);
    } else if (operation.family == Operation::Family::select) {
      put(operand(operand(0) != 0 ? 1 : 2));
    } else if (is_float(from) == is_float(to)) {
      put(to == DType::boolean ? lesser<std::uint64_t>(operand(0), 1) : operand(0));
    } else if (is_float(from)) {
      put(Integers(to).from_float(load(operands[0].first, index_in(operands[0]))));
    } else {
      store(result.first, index, numbers.to_float(operand(0)));
    }
  }

  void addresses(const auto& visit) {
    visit(result.first);
    for (Strided& operand : operands) visit(operand.first);
  }

  int threads = 0;
  Operation operation;
  Axes axes;
  Strided result;
  Strided operands[3];
};

}  // namespace tercel::cuda
