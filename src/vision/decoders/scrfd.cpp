// SCRFD: for each anchor of each grid, a score, the distances to a box's sides, and perhaps landmarks. They are counted
// in cells from the cell's corner.

#include "vision/decoders/families.h"
#include "vision/decoders/grids.h"

namespace tercel::decoders {
namespace {

struct Anchors {
  std::vector<Level> levels;
  int64_t in_cell = 0;
};

/// Three grids have two anchors in each cell, and five have one.
Anchors anchors_of(const Head& head) {
  for (const auto& [grids, in_cell] : {std::pair(3, 2), std::pair(5, 1)}) {
    std::vector<Level> levels = levels_of(head, Arrangement::rows, in_cell);
    if (std::ssize(levels) != grids) continue;
    const std::vector<CellValues>& parts = levels[0].parts;
    const bool has_count = parts.size() == 2 || (parts.size() == 3 && parts[2].length % 2 == 0);
    if (has_count && parts[0].length == 1 && parts[1].length == 4) return {std::move(levels), in_cell};
  }
  return {};
}

}  // namespace

Match match_scrfd(const Head& head) { return anchors_of(head).levels.empty() ? Match() : Match::of(true, 1); }

Decoded decode_scrfd(const Head& head) {
  const Anchors anchors = anchors_of(head);
  const int64_t count = std::ssize(anchors.levels);
  Decoded decoded;
  for (int64_t level = 0; level < count; ++level) {
    const auto& [grid, parts] = anchors.levels[level];
    for (int64_t anchor = 0; anchor < grid.cells() * anchors.in_cell; ++anchor) {
      const float score = parts[0].at(anchor, 0);
      if (!(score > head.min_score)) continue;
      const Box box = box_about(grid.place(anchor / anchors.in_cell, 0, 0),
                                std::span<const float, 4>(parts[1].of(anchor), 4), grid.stride);
      decoded.candidates.push_back({box, score, 0, anchor * count + level});
    }
  }
  if (anchors.levels[0].parts.size() < 3) return decoded;
  decoded.details = [anchors, count](const Candidate& face) {
    const auto& [grid, parts] = anchors.levels[face.index % count];
    const int64_t anchor = face.index / count;
    Details details;
    for (int64_t i = 0; i < parts[2].length; i += 2) {
      const Point point = grid.place(anchor / anchors.in_cell, parts[2].at(anchor, i), parts[2].at(anchor, i + 1));
      details.keypoints.push_back({point.x, point.y});
    }
    return details;
  };
  return decoded;
}

}  // namespace tercel::decoders
