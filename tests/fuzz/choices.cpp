#include "choices.h"

#include <array>
#include <limits>

#include "base/elements.h"

namespace tercel::fuzz {

std::int64_t Choices::integer(std::int64_t old) {
  constexpr std::array kPowers{7, 8, 15, 16, 20, 27, 28, 31, 32, 40, 55, 56, 62, 63, 63, 63};
  const std::uint64_t nudge = below(3) - 1;  // Unsigned, so that it wraps.
  switch (below(8)) {
    case 0: return static_cast<std::int64_t>(old + nudge);
    case 1: return size();
    case 2:
    case 3: return static_cast<std::int64_t>((std::uint64_t{1} << among(kPowers)) + nudge);
    case 4: return static_cast<std::int64_t>(nudge - (std::uint64_t{1} << among(kPowers)));
    default: return static_cast<std::int64_t>(below(10)) - 3;
  }
}

double Choices::real() {
  using Limits = std::numeric_limits<double>;
  constexpr std::array kReals{
      0.0, 0.5, 1.0, 1.5, 3.0, 0.01, 1e-9, 1e-40, 1e4, 3e9, 1e19, 3e38, Limits::infinity(), Limits::quiet_NaN()};
  return one_in(4) ? -among(kReals) : among(kReals);
}

std::int64_t Choices::size() {
  constexpr std::array kSizes{0, 0, 1, 1, 2, 3, 4, 5, 6, 7, 8, 9, 15, 16, 17, 24, 32, 33, 64};
  return among(kSizes);
}

void Choices::change_element(std::string& bytes, DType dtype) {
  const size_t count = bytes.size() / size_of(dtype);
  if (count == 0) return;
  const Tensor number = is_float(dtype) ? to_tensor(std::vector{real()}) : to_tensor(std::vector{integer(1)});
  const Tensor element = converted(number, dtype);
  const bool all = one_in(8);
  const size_t chosen = below(count);
  for (size_t index = all ? 0 : chosen; index < (all ? count : chosen + 1); ++index) {
    std::copy_n(element.data(), size_of(dtype), reinterpret_cast<std::byte*>(&bytes[index * size_of(dtype)]));
  }
}

bool refit(std::string& bytes, DType dtype, const std::vector<std::int64_t>& shape) {
  constexpr std::int64_t kMostBytes = 8 << 10;
  auto size = static_cast<std::int64_t>(size_of(dtype));
  if (std::ranges::count(shape, 0) != 0) size = 0;
  for (const std::int64_t dim : shape) {
    if (__builtin_mul_overflow(size, dim, &size) || size < 0 || size > kMostBytes) return false;
  }
  if (bytes.empty()) bytes.assign(1, '\0');
  while (std::ssize(bytes) < size) bytes += bytes;
  bytes.resize(size);
  return true;
}

}  // namespace tercel::fuzz
