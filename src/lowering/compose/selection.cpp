#include "lowering/compose/selection.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/box_index.h"
#include "base/elements.h"
#include "base/memory_budget.h"
#include "lowering/compose/layout.h"
#include "reference/reference.h"

namespace tercel::compose {
namespace {

/// Unsigned integers that compare as the elements do, so that one sort serves every element type.
std::vector<std::uint64_t> sort_keys(const Tensor& x) {
  constexpr std::uint64_t kSign = std::uint64_t{1} << 63;
  if (!is_float(x.dtype())) {
    std::vector<std::uint64_t> keys = to_vector<std::uint64_t>(x);
    if (!is_unsigned(x.dtype())) std::ranges::for_each(keys, [](std::uint64_t& key) { key ^= kSign; });
    return keys;
  }
  require_room(x.elements(), sizeof(std::uint64_t) + sizeof(double));
  std::vector<std::uint64_t> keys;
  keys.reserve(x.elements());
  for (const double value : to_vector<double>(x)) {
    const auto bits = std::bit_cast<std::uint64_t>(std::abs(value));
    keys.push_back(std::isnan(value) ? UINT64_MAX : value < 0 ? kSign - bits : kSign + bits);
  }
  return keys;
}

}  // namespace

Tensor nonzero(const Tensor& x) {
  const Tensor mask = converted(x, DType::boolean);
  const std::span flags = mask.values<const bool>();
  const Shape& shape = x.shape();
  const int64_t count = std::ranges::count(flags, true);
  Tensor result(DType::i64, {shape.rank(), count});
  const std::span coordinates = result.values<int64_t>();
  for (int64_t position = 0, found = 0; found < count; ++position) {
    if (!flags[position]) continue;
    int64_t rest = position;
    for (int axis = shape.rank() - 1; axis >= 0; --axis) {
      coordinates[axis * count + found] = rest % shape[axis];
      rest /= shape[axis];
    }
    ++found;
  }
  return result;
}

Distinct distinct_slices(const Value& x, int64_t axis, bool sorted) {
  const int64_t count = x.dim(axis);
  require_room(count, 6 * sizeof(int64_t));  // For the lists below. There may be any number of empty slices.
  const std::vector<std::uint64_t> keys = sort_keys(reference::evaluate(move_axis(x, axis, 0)));
  const int64_t width = count == 0 ? 0 : x.elements() / count;
  const auto slice = [&](int64_t index) { return std::span(keys).subspan(index * width, width); };

  std::vector<int64_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](int64_t a, int64_t b) {
    return std::ranges::equal(slice(a), slice(b)) ? a < b : std::ranges::lexicographical_compare(slice(a), slice(b));
  });
  std::vector<std::span<const int64_t>> groups;
  for (auto start = order.begin(); start != order.end();) {
    const auto differs = [&](int64_t index) { return !std::ranges::equal(slice(index), slice(*start)); };
    const auto end = std::find_if(start, order.end(), differs);
    groups.emplace_back(start, end);
    start = end;
  }
  if (!sorted) std::ranges::sort(groups, {}, [](std::span<const int64_t> group) { return group[0]; });

  Distinct distinct{.inverse = std::vector<int64_t>(count)};
  for (const std::span<const int64_t> group : groups) {
    for (const int64_t index : group) distinct.inverse[index] = std::ssize(distinct.first);
    distinct.first.push_back(group[0]);
    distinct.counts.push_back(std::ssize(group));
  }
  distinct.slices = reference::evaluate(gather(x, weight(to_tensor(distinct.first)), axis));
  return distinct;
}

Box Box::from_corners(const float* numbers) {
  return {{std::min(numbers[0], numbers[2]), std::min(numbers[1], numbers[3])},
          {std::max(numbers[0], numbers[2]), std::max(numbers[1], numbers[3])}};
}

Box Box::from_centre(const float* numbers) {
  return {{numbers[0] - numbers[2] / 2, numbers[1] - numbers[3] / 2},
          {numbers[0] + numbers[2] / 2, numbers[1] + numbers[3] / 2}};
}

float intersection_over_union(const Box& a, const Box& b) {
  const auto shared = [&](int axis) {
    return std::min(a.high[axis], b.high[axis]) - std::max(a.low[axis], b.low[axis]);
  };
  if (shared(0) <= 0 || shared(1) <= 0) return 0;
  const float intersection = shared(0) * shared(1);
  return intersection / (a.area() + b.area() - intersection);
}

std::vector<int64_t> suppress(std::span<const Box> boxes, std::span<const float> scores, const Suppression& rule) {
  std::vector<int64_t> candidates;
  for (int64_t index = 0; index < std::ssize(scores); ++index) {
    const bool qualifies = rule.score_threshold ? scores[index] > *rule.score_threshold : !std::isnan(scores[index]);
    if (qualifies) candidates.push_back(index);
  }
  // A heap, because `max_boxes` is usually reached after a few of the candidates.
  const auto is_worse = [&](int64_t a, int64_t b) { return scores[a] != scores[b] ? scores[a] < scores[b] : a > b; };
  std::ranges::make_heap(candidates, is_worse);

  std::vector<int64_t> kept;
  BoxIndex rivals;
  while (!candidates.empty() && std::ssize(kept) < rule.max_boxes) {
    std::ranges::pop_heap(candidates, is_worse);
    const int64_t best = candidates.back();
    candidates.pop_back();
    const auto hides_it = [&](int64_t other) {
      return intersection_over_union(boxes[best], boxes[other]) > rule.max_overlap;
    };
    const BoxIndex::Bounds bounds{boxes[best].low[0], boxes[best].low[1], boxes[best].high[0], boxes[best].high[1]};
    // Below zero, even boxes that are apart overlap too much.
    if (rule.max_overlap < 0 ? std::ranges::any_of(kept, hides_it) : rivals.any_near(bounds, hides_it)) continue;
    kept.push_back(best);
    rivals.add(bounds, best);
  }
  return kept;
}

std::vector<Selected> select_boxes(const Tensor& boxes, const Tensor& scores, BoxReader read_box,
                                   const Suppression& rule) {
  const Shape& shape = scores.shape();
  require(shape.rank() == 3 && boxes.shape() == Shape{shape[0], shape[2], 4}, "boxes {} do not match scores {}",
          boxes.shape(), shape);
  if (scores.empty()) return {};
  const Tensor f32_boxes = converted(boxes, DType::f32);
  const Tensor f32_scores = converted(scores, DType::f32);
  const float* next_box = f32_boxes.values<const float>().data();
  const float* row = f32_scores.values<const float>().data();

  std::vector<Selected> selected;
  std::vector<Box> rivals(shape[2]);
  for (int64_t image = 0; image < shape[0]; ++image) {
    for (Box& box : rivals) box = read_box(std::exchange(next_box, next_box + 4));
    for (int64_t label = 0; label < shape[1]; ++label, row += rivals.size()) {
      for (const int64_t box : suppress(rivals, {row, rivals.size()}, rule)) {
        selected.push_back({image, label, box, row[box]});
      }
    }
  }
  return selected;
}

}  // namespace tercel::compose
