#include "vision/decoders/yolo.h"

#include <algorithm>
#include <utility>

#include "vision/decoders/grids.h"

namespace tercel::decoders {
namespace {

/// [1, coefficients, rows, columns].
const HeadOutput* prototypes_of(const Head& head) {
  const HeadOutput* found = head.shaped({1, Head::kAny, Head::kAny, Head::kAny});
  return found != nullptr && std::ranges::min(found->shape) > 0 ? found : nullptr;
}

/// The first and the number of the cells that bilinear samples between two edges read.
std::pair<int, int> cells_between(float from, float to, double cell, int64_t cells) {
  const auto cell_at = [&](double place) { return static_cast<int>(std::clamp(place, 0.0, cells - 1.0)); };
  const int first = cell_at(from / cell - 1);
  return {first, std::max(cell_at(to / cell + 1), first) - first + 1};
}

/// Sums the prototypes under the box alone.
Heatmap mask_in(const Head& head, const Box& box, const float* coefficients, int64_t step) {
  const HeadOutput& prototypes = *prototypes_of(head);
  const int64_t rows = prototypes.shape[2], columns = prototypes.shape[3];
  Heatmap mask{{}, static_cast<double>(head.width) / columns, static_cast<double>(head.height) / rows};
  Region& cells = mask.cells;
  std::tie(cells.x, cells.width) = cells_between(box.x0, box.x1, mask.cell_width, columns);
  std::tie(cells.y, cells.height) = cells_between(box.y0, box.y1, mask.cell_height, rows);
  mask.values.resize(int64_t{cells.width} * cells.height);
  for (int64_t k = 0; k < prototypes.shape[1]; ++k) {
    const float weight = coefficients[k * step];
    for (int64_t y = 0; y < cells.height; ++y) {
      const float* from = prototypes.values + (k * rows + cells.y + y) * columns + cells.x;
      float* to = mask.values.data() + y * cells.width;
      for (int x = 0; x < cells.width; ++x) to[x] += weight * from[x];
    }
  }
  return mask;
}

std::vector<Keypoint> pose_at(const KeypointShape& shape, const float* values, int64_t step) {
  std::vector<Keypoint> points(shape.count);
  for (int64_t i = 0; i < shape.count; ++i) {
    const float* point = values + i * shape.values * step;
    points[i] = {point[0], point[step], shape.values == 3 ? point[2 * step] : 1};
  }
  return points;
}

}  // namespace

bool counts_cells(const Head& head, int64_t count) { return !pyramid_of(head, count).empty(); }

bool may_count_cells(const Head& head, int64_t count) {
  constexpr int kCoarsest = 128;
  for (int finest = 2; finest < kCoarsest; finest *= 2) {
    int64_t cells = 0;
    for (int stride = finest; stride <= kCoarsest; stride *= 2) {
      cells += Grid(head, stride).cells();
      if (stride > finest && cells == count) return true;
    }
  }
  return false;
}

bool counts_priors(const Head& head, int64_t count) {
  for (const int anchors : {1, 2, 3}) {
    if (count % anchors == 0 && counts_cells(head, count / anchors)) return true;
  }
  return false;
}

Match::Degree as_shortlist(const Head& head, int64_t count) {
  constexpr int64_t kUsualLength = 300, kLongest = 1000;
  // A small image may have fewer cells than the list has places.
  if (counts_priors(head, count)) return count <= kUsualLength ? Match::possible : Match::impossible;
  return count <= kLongest ? Match::likely : Match::possible;
}

int64_t values_in(const Head& head, Extra extra) {
  if (extra == Extra::mask) return prototypes_of(head) ? prototypes_of(head)->shape[1] : 0;
  return extra == Extra::pose ? head.keypoints.count * head.keypoints.values : 1;
}

std::function<Details(const Candidate&)> read_details(const Head& head, Extra extra, const float* first,
                                                      int64_t candidate_step, int64_t value_step) {
  if (extra == Extra::angle || values_in(head, extra) == 0) return {};
  return [=, &head](const Candidate& candidate) {
    const float* values = first + candidate.index * candidate_step;
    if (extra == Extra::pose) return Details{.keypoints = pose_at(head.keypoints, values, value_step)};
    return Details{.mask = mask_in(head, candidate.box, values, value_step)};
  };
}

}  // namespace tercel::decoders
