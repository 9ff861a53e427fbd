// The heads of the original YOLOv5 and of YOLOv7 before their decoding: an output for each grid, with a box, objectness
// and classes for each anchor. The anchors' sizes are not in the model, and training changes them.

#include <algorithm>

#include "vision/decoders/families.h"
#include "vision/decoders/grids.h"

namespace tercel::decoders {
namespace {

constexpr int64_t kAnchorsInCell = 3;

/// [1, anchors * length, rows, columns], or [1, anchors, rows, columns, length]. The values are those of one anchor.
std::vector<Level> anchor_levels(const Head& head) {
  std::vector<Level> levels;
  for (int stride = 8; stride <= 64; stride *= 2) {
    const Grid grid(head, stride);
    if (const HeadOutput* rows = head.shaped({1, kAnchorsInCell, grid.rows, grid.columns, Head::kAny})) {
      levels.push_back({grid, {{rows, rows->shape[4], rows->shape[4], 1}}});
    } else if (const HeadOutput* planes = head.shaped({1, Head::kAny, grid.rows, grid.columns})) {
      if (planes->shape[1] % kAnchorsInCell != 0) return {};
      levels.push_back({grid, {{planes, planes->shape[1] / kAnchorsInCell, 1, grid.cells()}}});
    }
    if (levels.size() == head.outputs.size()) break;
  }
  const auto suits = [&](const Level& level) {
    return level.parts[0].length == std::max<int64_t>(levels[0].parts[0].length, 6);
  };
  return levels.size() > 1 && levels.size() == head.outputs.size() && std::ranges::all_of(levels, suits)
             ? levels
             : std::vector<Level>();
}

/// Some exports apply the sigmoid.
bool has_sigmoids(const std::vector<Level>& levels) {
  const HeadOutput& output = *levels.back().parts[0].output;
  return are_probabilities(std::span(output.values, output.shape.elements()));
}

}  // namespace

Match match_yolov5_raw(const Head& head) {
  const std::vector<Level> levels = anchor_levels(head);
  if (levels.empty()) return {};
  const bool has_anchors = head.anchors.size() == 2 * kAnchorsInCell * levels.size();
  Match result = Match::offered_if(true, has_anchors, levels[0].parts[0].length - 5);
  if (!has_anchors) result.lack = "the setting anchors, with the width and height of three anchors for each output";
  return result;
}

Decoded decode_yolov5_raw(const Head& head) {
  const std::vector<Level> levels = anchor_levels(head);
  Decoded decoded;
  if (head.anchors.size() != 2 * kAnchorsInCell * levels.size()) return decoded;
  const bool has_logits = !has_sigmoids(levels);
  const auto share = [&](float value) { return has_logits ? logistic(value) : value; };
  const float least = has_logits ? logit_of(head.min_score) : head.min_score;
  const float* size = head.anchors.data();
  for (const auto& [grid, parts] : levels) {
    const CellValues& values = parts[0];
    for (int64_t anchor = 0; anchor < kAnchorsInCell; ++anchor, size += 2) {
      for (int64_t cell = 0; cell < grid.cells(); ++cell) {
        const float* first = values.of(cell) + anchor * grid.cells() * values.length;
        if (!(first[4 * values.step] > least)) continue;
        const auto doubled = [&](int64_t index) { return 2 * share(first[index * values.step]); };
        const BestClass best = best_class(first + 5 * values.step, values.length - 5, values.step);
        const Point center = grid.place(cell, doubled(0) - 0.5F, doubled(1) - 0.5F);
        const Box box =
            box_around(center.x, center.y, doubled(2) * doubled(2) * size[0], doubled(3) * doubled(3) * size[1]);
        decoded.candidates.push_back({box, doubled(4) / 2 * share(best.score), best.id});
      }
    }
  }
  return decoded;
}

}  // namespace tercel::decoders
