// Measuring how large a run of numbers is.

#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/kernels/magnitudes.cpp"
#include <hwy/foreach_target.h>

#include "devices/cpu/kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::cpu::HWY_NAMESPACE {
namespace {

// As integers, magnitudes keep their order, and a NaN lies above infinity.
float largest_magnitude(std::span<const float> numbers) {
  constexpr int kAtOnce = 4;
  const hn::RebindToSigned<Floats> integers;
  const auto bits = [&](Vector x) HWY_ATTR { return hn::BitCast(integers, hn::Abs(x)); };
  const int64_t count = std::ssize(numbers);
  auto peak = hn::Zero(integers);
  int64_t i = 0;
  for (; i + kAtOnce * kLanes <= count; i += kAtOnce * kLanes) {
    TERCEL_UNROLL
    for (int j = 0; j < kAtOnce; ++j) peak = hn::Max(peak, bits(load(&numbers[i + j * kLanes])));
  }
  for (; i < count; i += kLanes) peak = hn::Max(peak, bits(Part(count - i).load(&numbers[i])));
  const auto largest = std::bit_cast<float>(hn::GetLane(hn::MaxOfLanes(integers, peak)));
  return largest < Finish::kInfinity ? largest : Finish::kInfinity;
}

int64_t count_smaller(std::span<const float> numbers, float limit) {
  const int64_t count = std::ssize(numbers);
  int64_t found = 0;
  for (int64_t i = 0; i < count; i += kLanes) {
    const Vector size = hn::Abs(Part(count - i).load(&numbers[i]));
    found += static_cast<int64_t>(hn::CountTrue(Floats(), hn::And(size > splat(0), size < splat(limit))));
  }
  return found;
}

}  // namespace

void add_magnitudes(Kernels& kernels) {
  kernels.largest_magnitude = largest_magnitude;
  kernels.count_smaller = count_smaller;
}

}  // namespace tercel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
