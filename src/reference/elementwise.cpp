#include <cstring>
#include <functional>
#include <numbers>

#include "base/elements.h"
#include "reference/kernels.h"
#include "reference/numbers.h"
#include "reference/walk.h"

namespace tercel::reference {
namespace {

double logistic(double x) { return 1 / (1 + std::exp(-x)); }

using RealFunction = double (*)(double);

/// Null for the kinds that integers have too.
RealFunction real_function(UnaryKind kind) {
  using enum UnaryKind;
  using std::numbers::inv_sqrtpi, std::numbers::sqrt2;
  switch (kind) {
    case abs:
    case neg:
    case sign:
    case invert: break;
    case floor: return [](double x) { return std::floor(x); };
    case ceil: return [](double x) { return std::ceil(x); };
    case round: return [](double x) { return std::rint(x); };
    case sqrt: return [](double x) { return std::sqrt(x); };
    case exp: return [](double x) { return std::exp(x); };
    case log: return [](double x) { return std::log(x); };
    case erf: return [](double x) { return std::erf(x); };
    case sin: return [](double x) { return std::sin(x); };
    case cos: return [](double x) { return std::cos(x); };
    case tan: return [](double x) { return std::tan(x); };
    case asin: return [](double x) { return std::asin(x); };
    case acos: return [](double x) { return std::acos(x); };
    case atan: return [](double x) { return std::atan(x); };
    case sinh: return [](double x) { return std::sinh(x); };
    case cosh: return [](double x) { return std::cosh(x); };
    case tanh: return [](double x) { return std::tanh(x); };
    case asinh: return [](double x) { return std::asinh(x); };
    case acosh: return [](double x) { return std::acosh(x); };
    case atanh: return [](double x) { return std::atanh(x); };
    case sigmoid: return logistic;
    case softplus: return [](double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); };
    case silu: return [](double x) { return x * logistic(x); };
    case gelu: return [](double x) { return x * std::erfc(-x / sqrt2) / 2; };
    case gelu_tanh: return [](double x) { return x * logistic(2 * sqrt2 * inv_sqrtpi * (x + 0.044715 * x * x * x)); };
    case hard_swish: return [](double x) { return x * std::clamp(x / 6 + 0.5, 0.0, 1.0); };
  }
  return nullptr;
}

template <class T>
T magnitude(T x) {
  if constexpr (std::is_floating_point_v<T>) return std::abs(x);
  return is_negative(x) ? negate(x) : x;
}

template <class T>
T signum(T x) {
  return std::isnan(x) ? x : static_cast<T>((x > 0) - is_negative(x));
}

template <class T>
T divide(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    if (b == 0) return 0;
    if (std::is_signed_v<T> && b == T(-1)) return negate(a);
  }
  return a / b;
}

template <class T>
T truncated_remainder(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return b == 0 || (std::is_signed_v<T> && b == T(-1)) ? 0 : a % b;
  } else {
    return std::fmod(a, b);
  }
}

template <class T>
T floored_remainder(T a, T b) {
  const T remainder = truncated_remainder(a, b);
  return remainder != 0 && is_negative(remainder) != is_negative(b) ? add(remainder, b) : remainder;
}

template <class T>
T power(T base, T exponent) {
  if constexpr (std::is_integral_v<T>) {
    if (is_negative(exponent) && magnitude(base) != 1) return 0;
    T result = 1;
    for (auto bits = static_cast<std::make_unsigned_t<T>>(exponent); bits != 0; bits >>= 1) {
      if (bits & 1) result = multiply(result, base);
      base = multiply(base, base);
    }
    return result;
  } else {
    return std::pow(base, exponent);
  }
}

template <class T>
T leaky(T x, T slope) {
  return is_negative(x) ? multiply(x, slope) : x;
}

/// A count that is negative or past the width shifts every bit out.
template <class T>
bool shifts_all_out(T count) {
  return static_cast<std::make_unsigned_t<T>>(count) >= 8 * sizeof(T);
}

template <class T>
T shifted_left(T a, T count) {
  return shifts_all_out(count) ? 0 : static_cast<T>(static_cast<Wrapping<T>>(a) << count);
}

template <class T>
T shifted_right(T a, T count) {
  return shifts_all_out(count) ? -T{is_negative(a)} : a >> count;
}

using RowKernel = void (*)(Row);

template <class T, auto kFunction, class Result = T>
void combine_rows(Row row) {
  const auto a = row.of<const T>(0);
  const auto b = row.of<const T>(1);
  Result* result = row.of<Result>(2).data;
  for (int64_t i = 0; i < row.length; ++i) result[i] = static_cast<Result>(kFunction(a[i], b[i]));
}

/// The same for a function so cheap that it is worth vectors, which the compiler uses for blocks of a fixed size.
template <class T, auto kFunction, class Result = T>
void combine_blocks(Row row) {
  constexpr int64_t kBlock = 16;
  const auto a = row.of<const T>(0);
  const auto b = row.of<const T>(1);
  Result* result = row.of<Result>(2).data;
  int64_t i = 0;
  if (sizeof(T) <= 4 && row.length >= kBlock && (a.stride | b.stride) == 1) {
    std::array<T, kBlock> left;
    std::array<T, kBlock> right;
    std::array<Result, kBlock> block;
    left.fill(a[0]);
    right.fill(b[0]);
    for (; i + kBlock <= row.length; i += kBlock) {
      if (a.stride == 1) std::memcpy(left.data(), a.data + i, sizeof(left));
      if (b.stride == 1) std::memcpy(right.data(), b.data + i, sizeof(right));
      for (int64_t k = 0; k < kBlock; ++k) block[k] = static_cast<Result>(kFunction(left[k], right[k]));
      std::memcpy(result + i, block.data(), sizeof(block));
    }
  }
  for (; i < row.length; ++i) result[i] = static_cast<Result>(kFunction(a[i], b[i]));
}

template <class T>
RowKernel binary_kernel(BinaryKind kind) {
  // The shape rule admits no floats to the bitwise kinds.
  using Bits = std::conditional_t<std::is_integral_v<T>, T, int>;
  switch (kind) {
    case BinaryKind::add: return combine_blocks<T, add<T>>;
    case BinaryKind::sub: return combine_blocks<T, subtract<T>>;
    case BinaryKind::mul: return combine_blocks<T, multiply<T>>;
    case BinaryKind::div: return combine_rows<T, divide<T>>;
    case BinaryKind::mod: return combine_rows<T, floored_remainder<T>>;
    case BinaryKind::fmod: return combine_rows<T, truncated_remainder<T>>;
    case BinaryKind::pow: return combine_rows<T, power<T>>;
    case BinaryKind::min: return combine_blocks<T, lesser_of<T>>;
    case BinaryKind::max: return combine_blocks<T, greater_of<T>>;
    case BinaryKind::prelu: return combine_rows<T, leaky<T>>;
    case BinaryKind::bit_and: return combine_blocks<Bits, std::bit_and{}>;
    case BinaryKind::bit_or: return combine_blocks<Bits, std::bit_or{}>;
    case BinaryKind::bit_xor: return combine_blocks<Bits, std::bit_xor{}>;
    case BinaryKind::shift_left: return combine_rows<Bits, shifted_left<Bits>>;
    case BinaryKind::shift_right: break;
  }
  return combine_rows<Bits, shifted_right<Bits>>;
}

template <class T>
RowKernel compare_kernel(CompareKind kind) {
  switch (kind) {
    case CompareKind::equal: return combine_blocks<T, std::equal_to{}, bool>;
    case CompareKind::less: return combine_blocks<T, std::less{}, bool>;
    case CompareKind::less_equal: break;
  }
  return combine_blocks<T, std::less_equal{}, bool>;
}

void combine(RowKernel kernel, Tensors in, const Tensor& out) {
  const Shape& shape = out.shape();
  for_each_row(shape, {view_of(in[0], shape), view_of(in[1], shape), view_of(out)}, kernel);
}

}  // namespace

void compute(const Unary& op, Tensors in, const Tensor& out) {
  const int64_t count = out.elements();
  visit_number(out.dtype(), [&]<class T>(T) {
    const T* x = data_as<T>(in[0]);
    const auto map = [&](auto function) { std::transform(x, x + count, data_as<T>(out), function); };
    if (op.kind == UnaryKind::abs) return map([](T value) { return magnitude(value); });
    if (op.kind == UnaryKind::neg) return map([](T value) { return negate(value); });
    if (op.kind == UnaryKind::sign) return map([](T value) { return signum(value); });
    if constexpr (std::is_floating_point_v<T>) {
      map(real_function(op.kind));
    } else {
      map([mask = static_cast<T>(out.dtype() == DType::boolean ? 1 : -1)](T value) { return value ^ mask; });
    }
  });
}

void compute(const Binary& op, Tensors in, const Tensor& out) {
  visit_number(out.dtype(), [&]<class T>(T) { combine(binary_kernel<T>(op.kind), in, out); });
}

void compute(const Compare& op, Tensors in, const Tensor& out) {
  visit_number(in[0].dtype(), [&]<class T>(T) { combine(compare_kernel<T>(op.kind), in, out); });
}

void compute(const Select& /*op*/, Tensors in, const Tensor& out) {
  const Shape& shape = out.shape();
  visit_size(size_of(out.dtype()), [&]<class T>(T) {
    for_each_row(shape, {view_of(in[0], shape), view_of(in[1], shape), view_of(in[2], shape), view_of(out)},
                 [](Row row) {
                   const auto condition = row.of<const std::uint8_t>(0);
                   const auto if_true = row.of<const T>(1);
                   const auto if_false = row.of<const T>(2);
                   const auto result = row.of<T>(3);
                   for (int64_t i = 0; i < row.length; ++i) {
                     const T choices[] = {if_false[i], if_true[i]};  // A branch on a mask is often mispredicted.
                     result[i] = choices[condition[i] != 0];
                   }
                 });
  });
}

void compute(const Cast& /*op*/, Tensors in, const Tensor& out) { convert_elements(in[0], out); }

}  // namespace tercel::reference
