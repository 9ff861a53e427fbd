// Prints the f32 operations a second that one core reaches on nothing but fused multiply-adds.
// Build it for the processor at hand, with -O3 -march=native.

#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>

namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Enough independent sums to hide the latency of every FMA unit, and few enough to stay in registers.
constexpr int kSums = HWY_ARCH_ARM ? 24 : 12;
constexpr int kSteps = 1 << 20;

// Being volatile, this keeps the compiler from foreseeing the sums, and from dropping them.
volatile float opaque = 0.5f;

double time_burst() {
  const hn::ScalableTag<float> d;
  const auto factor = hn::Set(d, opaque);
  hn::Vec<decltype(d)> sums[kSums];
  for (auto& sum : sums) sum = hn::Set(d, opaque);

  const auto start = std::chrono::steady_clock::now();
  for (int step = 0; step < kSteps; ++step) {
    for (auto& sum : sums) sum = hn::MulAdd(factor, factor, sum);
  }
  for (const auto& sum : sums) opaque = hn::GetLane(sum);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;

  opaque = 0.5f;
  return 2.0 * kSteps * kSums * hn::Lanes(d) / elapsed.count();
}

}  // namespace

int main() {
  std::array<double, 101> rates{};
  std::ranges::generate(rates, time_burst);
  std::ranges::sort(rates);
  // Interruptions only ever slow a burst, so the peak is near the top.
  std::printf("%.0f\n", rates[rates.size() * 9 / 10]);
}
