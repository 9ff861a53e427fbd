#pragma once

#include <algorithm>

#include "base/box_index.h"
#include "tercel/detector.h"

namespace tercel {

inline float area_of(const Box& box) { return (box.x1 - box.x0) * (box.y1 - box.y0); }

inline BoxIndex::Bounds bounds_of(const Box& box) { return {box.x0, box.y0, box.x1, box.y1}; }

/// Intersection over union.
inline float overlap(const Box& a, const Box& b) {
  const Box shared{std::max(a.x0, b.x0), std::max(a.y0, b.y0), std::min(a.x1, b.x1), std::min(a.y1, b.y1)};
  if (shared.x1 <= shared.x0 || shared.y1 <= shared.y0) return 0;
  return area_of(shared) / (area_of(a) + area_of(b) - area_of(shared));
}

}  // namespace tercel
