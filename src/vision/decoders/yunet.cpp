// YuNet: for each cell of three grids, a class score, objectness, a box, and five landmarks. Places are counted in
// cells from the cell's corner, and sizes are logarithms.

#include <array>

#include "base/shape.h"
#include "vision/decoders/families.h"
#include "vision/decoders/grids.h"

namespace tercel::decoders {
namespace {

constexpr std::array kStrides{8, 16, 32};
constexpr int kLandmarks = 5;

struct FaceGrid : Grid {
  FaceGrid(const Head& head, int cell_side) : Grid(head, cell_side) {
    const auto find = [&](std::string_view part, int64_t length) {
      const HeadOutput* output = head.named(fmt::format("{}_{}", part, stride));
      complete = complete && output != nullptr && output->shape == Shape{1, cells(), length};
      return complete ? output->values : nullptr;
    };
    classes = find("cls", 1);
    objectness = find("obj", 1);
    boxes = find("bbox", 4);
    landmarks = find("kps", 2 * kLandmarks);
  }

  bool complete = true;
  const float *classes, *objectness, *boxes, *landmarks;
};

std::array<FaceGrid, 3> grids_of(const Head& head) {
  return {{{head, kStrides[0]}, {head, kStrides[1]}, {head, kStrides[2]}}};
}

}  // namespace

Match match_yunet(const Head& head) {
  return std::ranges::all_of(grids_of(head), &FaceGrid::complete) ? Match::of(true, 1) : Match();
}

Decoded decode_yunet(const Head& head) {
  const std::array<FaceGrid, 3> grids = grids_of(head);
  Decoded decoded;
  for (int64_t level = 0; level < 3; ++level) {
    const FaceGrid& grid = grids[level];
    for (int64_t cell = 0; cell < grid.cells(); ++cell) {
      const float square = grid.classes[cell] * grid.objectness[cell];
      if (!(square > head.min_score * head.min_score)) continue;
      const float* box = grid.boxes + 4 * cell;
      const Point center = grid.place(cell, box[0], box[1]);
      const float width = std::exp(box[2]) * grid.stride, height = std::exp(box[3]) * grid.stride;
      decoded.candidates.push_back(
          {box_around(center.x, center.y, width, height), std::sqrt(square), 0, 3 * cell + level});
    }
  }
  decoded.details = [grids](const Candidate& face) {
    const FaceGrid& grid = grids[face.index % 3];
    const int64_t cell = face.index / 3;
    Details details;
    for (int i = 0; i < kLandmarks; ++i) {
      const float* offset = grid.landmarks + 2 * (cell * kLandmarks + i);
      const Point point = grid.place(cell, offset[0], offset[1]);
      details.keypoints.push_back({point.x, point.y});
    }
    return details;
  };
  return decoded;
}

}  // namespace tercel::decoders
