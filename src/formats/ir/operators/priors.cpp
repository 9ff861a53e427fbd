// The default boxes of an SSD: the same few anchors around the centre of each cell of a feature map.

#include <algorithm>
#include <cmath>

#include "base/elements.h"
#include "formats/ir/operators/families.h"
#include "lowering/compose/layout.h"

namespace tercel::ir {
namespace {

// Real models have a few dozen.
constexpr size_t kMaxAnchors = 4096;

struct Extent {
  double width;
  double height;
};

/// In pixels, from the centre of a cell.
class Anchors {
 public:
  void add(Extent size, double x = 0, double y = 0) {
    require(std::ssize(corners_) < 4 * kMaxAnchors, "a cell may have at most {} boxes", kMaxAnchors);
    for (const double side : {-0.5, 0.5}) {
      corners_.push_back(static_cast<float>(x + side * size.width));
      corners_.push_back(static_cast<float>(y + side * size.height));
    }
  }

  int64_t count() const { return std::ssize(corners_) / 4; }
  Value corners() const { return literal(to_tensor(corners_, {count(), 4})); }

 private:
  std::vector<float> corners_;
};

struct Grid {
  explicit Grid(const NodeLowering& node) {
    const std::vector<int64_t> map = node.integers(0);
    const std::vector<double> picture = node.numbers(1);
    require(map.size() == 2 && picture.size() == 2, "expected two heights and two widths");
    rows = compose::table_size(map[0]);
    columns = compose::table_size(map[1]);
    image = {picture[1], picture[0]};
  }

  Extent even_step() const { return {image.width / columns, image.height / rows}; }

  int64_t rows;
  int64_t columns;
  Extent image;
};

Value floats(const std::vector<double>& numbers) { return literal(converted(to_tensor(numbers), DType::f32)); }

/// [rows, columns, anchors, 4], as fractions of the picture.
Value spread(const Anchors& anchors, const Grid& grid, Extent step, double offset) {
  const Value x = reshape(cast(iota(grid.columns), DType::f32) + offset, {grid.columns, 1, 1});
  const Value y = reshape(cast(iota(grid.rows), DType::f32) + offset, {grid.rows, 1, 1, 1});
  const Value centres = x * floats({step.width, 0, step.width, 0}) + y * floats({0, step.height, 0, step.height});
  const auto [width, height] = grid.image;
  return (centres + anchors.corners()) / floats({width, height, width, height});
}

/// A row of boxes and a row of their variances.
Value with_variances(const Value& boxes, Data data) {
  const std::vector<double> given = data.numbers("variance");
  const Value variances = broadcast(given.empty() ? floats({0.1}) : floats(given), boxes.shape());
  const Shape row{1, boxes.elements()};
  return concat({reshape(data.flag("clip") ? clamp(boxes, 0, 1) : boxes, row), reshape(variances, row)}, 0);
}

Extent stretched(double size, double ratio) { return {size * std::sqrt(ratio), size / std::sqrt(ratio)}; }

/// The distinct ratios other than 1.
std::vector<double> aspect_ratios(Data data) {
  std::vector<double> ratios{1};
  for (const double ratio : data.numbers("aspect_ratio")) {
    require(ratios.size() <= kMaxAnchors, "a cell may have at most {} boxes", kMaxAnchors);
    if (std::ranges::any_of(ratios, [&](double known) { return std::abs(known - ratio) < 1e-6; })) continue;
    ratios.push_back(ratio);
    if (data.flag("flip")) ratios.push_back(1 / ratio);
  }
  ratios.erase(ratios.begin());
  return ratios;
}

/// Each fixed size is repeated on a small square grid of its own. The arithmetic is on whole pixels.
void add_dense_anchors(Data data, Anchors& anchors) {
  const std::vector<double> sizes = data.numbers("fixed_size");
  const std::vector<double> densities = data.numbers("density");
  require(densities.size() >= sizes.size(), "{} fixed sizes have {} densities", sizes.size(), densities.size());
  std::vector<double> ratios = data.numbers("fixed_ratio");
  if (ratios.empty()) {
    ratios = aspect_ratios(data);
    ratios.insert(ratios.begin(), 1);
  }
  for (size_t index = 0; index < sizes.size(); ++index) {
    const int density = convert<int>(densities[index]);
    require(density >= 1, "density {} is below 1", densities[index]);
    const double shift = std::floor(sizes[index] / density);
    const double first = shift / 2 - std::floor(sizes[index] / 2);
    for (const double ratio : ratios) {
      for (int row = 0; row < density; ++row) {
        for (int column = 0; column < density; ++column) {
          anchors.add(stretched(sizes[index], ratio), first + column * shift, first + row * shift);
        }
      }
    }
  }
}

void add_ranged_anchors(Data data, double unit, Anchors& anchors) {
  const std::vector<double> smallest = data.numbers("min_size");
  const std::vector<double> largest = data.numbers("max_size");
  const std::vector<double> ratios = aspect_ratios(data);
  const bool stretch_all = data.flag("scale_all_sizes", true);
  const bool squares_first = data.flag("min_max_aspect_ratios_order", true);
  for (size_t index = 0; index < smallest.size(); ++index) {
    const double size = smallest[index] * unit;
    const auto add_larger_square = [&] {
      if (index < largest.size()) anchors.add(stretched(std::sqrt(size * largest[index]), 1));
    };
    anchors.add({size, size});
    if (squares_first) add_larger_square();
    if (stretch_all || index + 1 == smallest.size()) {
      for (const double ratio : ratios) anchors.add(stretched(stretch_all ? size : smallest[0] * unit, ratio));
    }
    if (!squares_first) add_larger_square();
  }
}

Lowered prior_box(NodeLowering& node, Data data) {
  const Grid grid(node);
  // MXNet's models give sizes and the step as fractions of the picture's height.
  const bool relative = !data.flag("scale_all_sizes", true);
  const double unit = relative ? grid.image.height : 1;
  const double given_step = data.number("step", 0);
  const double step = relative && given_step == -1 ? grid.even_step().height : given_step * unit;

  Anchors anchors;
  add_dense_anchors(data, anchors);
  const int64_t dense = anchors.count();
  add_ranged_anchors(data, unit, anchors);
  const Value boxes = step == 0 ? spread(anchors, grid, grid.even_step(), 0.5)
                                : spread(anchors, grid, {step, step}, data.number("offset", 0));
  const Value clipped =
      minimum(maximum(boxes, floats({0, 0, -INFINITY, -INFINITY})), floats({INFINITY, INFINITY, 1, 1}));
  const Value is_dense = less(reshape(iota(anchors.count()), {anchors.count(), 1}), scalar(dense, DType::i64));
  return with_variances(select(is_dense, clipped, boxes), data);
}

Lowered prior_box_clustered(NodeLowering& node, Data data) {
  const Grid grid(node);
  const std::vector<double> widths = data.numbers("width");
  const std::vector<double> heights = data.numbers("height");
  require(widths.size() == heights.size(), "there are {} widths but {} heights", widths.size(), heights.size());
  Anchors anchors;
  for (size_t index = 0; index < widths.size(); ++index) anchors.add({widths[index], heights[index]});
  const auto step_of = [&](std::string_view name) {
    return data.number(name, 0) != 0 ? data.number(name) : data.number("step", 0);
  };
  Extent step{step_of("step_w"), step_of("step_h")};
  if (step.width == 0 && step.height == 0) step = grid.even_step();
  return with_variances(spread(anchors, grid, step, data.number("offset", 0)), data);
}

}  // namespace

void add_priors(OperatorTable& table) {
  table.add("PriorBox", prior_box);
  table.add("PriorBoxClustered", prior_box_clustered);
}

}  // namespace tercel::ir
