#pragma once

// Without dot products, x86 multiplies bytes only into 16-bit sums. Those are exact if the weights are small enough.

#include <algorithm>
#include <cstdlib>
#include <span>

namespace tercel::cpu {

/// Weights are bounded in runs of this many adjacent input channels.
inline constexpr int kBoundedRun = 8;

/// This times the largest code fits 16 bits.
inline constexpr int kWeightBound = 128;

/// Which of the 16-bit sums the weight of an input channel is in.
constexpr size_t partial_sum_of(size_t input) { return input / kBoundedRun * 2 + input % 4 / 2; }

/// The most that weights of one sign come to, among the four that share a 16-bit sum. `weights` are whole runs.
template <class Sum, class Weight>
Sum largest_partial_sum(std::span<const Weight> weights) {
  Sum largest = 0;
  for (size_t run = 0; run < weights.size(); run += kBoundedRun) {
    for (const Weight* pair : {&weights[run], &weights[run + 2]}) {
      const Sum four[] = {pair[0], pair[1], pair[4], pair[5]};
      const Sum total = four[0] + four[1] + four[2] + four[3];
      const Sum sizes = std::abs(four[0]) + std::abs(four[1]) + std::abs(four[2]) + std::abs(four[3]);
      largest = std::max(largest, sizes + std::abs(total));
    }
  }
  return largest / 2;
}

}  // namespace tercel::cpu
