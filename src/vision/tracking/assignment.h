#pragma once

#include <span>
#include <vector>

namespace tercel {

/// A column that a row could have, and what that would be worth: more than 0.
struct Option {
  int column = 0;
  double gain = 0;
};

inline constexpr int kUnassigned = -1;

/// A column for each row, or `kUnassigned`, such that no two share one and the sum of their gains is greatest.
/// The time grows with the number of rows that compete for a column, and not with the number of all.
std::vector<int> assign(std::span<const std::vector<Option>> rows, int columns);

}  // namespace tercel
