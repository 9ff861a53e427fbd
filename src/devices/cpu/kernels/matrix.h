#pragma once

// The left matrix of a product, whose rows are pixels or their windows. Offsets and strides count its elements.

#include <cstdint>
#include <limits>

namespace tercel::cpu {

/// A run of a matrix's columns that are adjacent in memory.
struct Segment {
  std::int64_t offset;
  std::int64_t length;
};

/// Where the rows of a matrix start.
struct LeftRows {
  const void* first;
  std::int64_t stride;
  /// After each `run` rows, the next lies `jump` further on.
  std::int64_t run = std::numeric_limits<std::int64_t>::max();
  std::int64_t jump = 0;
  /// And after each `runs` of those, `leap` further still.
  std::int64_t runs = std::numeric_limits<std::int64_t>::max();
  std::int64_t leap = 0;
};

}  // namespace tercel::cpu
