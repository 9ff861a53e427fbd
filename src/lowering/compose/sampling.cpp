#include "lowering/compose/sampling.h"

#include <vector>

#include "lowering/compose/arithmetic.h"
#include "lowering/compose/layout.h"

namespace tercel::compose {
namespace {

// Past this, f32 no longer tells whole numbers apart.
constexpr int64_t kMaxExactFloat = int64_t{1} << 24;

/// Both are floats of shape [taps, points], since floats are what element-wise kernels are fast on.
struct Taps {
  Value places;
  Value weights;
};

Value counting(int64_t axis, int rank, int64_t count, DType dtype) {
  return cast(positions_along(axis, rank, count), dtype);
}

/// Keys's cubic, with the coefficient that PyTorch uses.
Value cubic_weight(const Value& distance) {
  constexpr double kA = -0.75;
  return select(less_equal(distance, scalar_like(1, distance)),
                ((kA + 2) * distance - (kA + 3)) * distance * distance + 1,
                kA * (distance - 1) * (distance - 2) * (distance - 2));
}

Taps taps_around(const Value& coordinates, Interpolation interpolation) {
  if (interpolation == Interpolation::nearest) {
    return {unary(UnaryKind::round, coordinates), full(coordinates.shape(), 1, coordinates.dtype())};
  }
  const bool linear = interpolation == Interpolation::linear;
  const Value steps = linear ? counting(0, 2, 2, coordinates.dtype()) : counting(0, 2, 4, coordinates.dtype()) - 1;
  const Value base = floor(coordinates);
  const Value distance = abs(coordinates - base - steps);
  return {base + steps, linear ? 1 - distance : cubic_weight(distance)};
}

/// The taps along one axis, all moved to places inside it. `coordinates` are in pixels, as [1, points].
Taps taps_along(const Value& coordinates, int64_t length, const Sampling& how) {
  const auto last = static_cast<double>(length - 1);
  if (how.outside == Outside::reflection) {
    const Taps taps = taps_around(coordinates, how.interpolation);
    const double repeated = how.align_corners && length > 1 ? 0 : 1;
    const double period = 2 * (last + repeated);
    const Value phase = binary(BinaryKind::mod, taps.places, scalar_like(period, coordinates));
    return {minimum(phase, (period - repeated) - phase), taps.weights};
  }
  // No tap reaches the image from further out, and this leaves no infinity.
  const Taps taps = taps_around(clamp(coordinates, -3, last + 3), how.interpolation);
  const Value inside = clamp(taps.places, 0, last);
  return {inside, how.outside == Outside::zeros ? masked(equal(inside, taps.places), taps.weights) : taps.weights};
}

/// Reads `pixels`, which are [images, ..., channels], at some points, to give [points, channels]. `start` has each
/// point's image and a factor for it; those and the `coordinates` for each spatial axis are all [1, points]. If
/// the points are `runs` equal runs, those are added up.
Value sample(const Value& pixels, const Taps& start, std::span<const Value> coordinates, const Sampling& how,
             int64_t runs = 1) {
  const Value rows = flatten(pixels, -1);
  const DType exact = rows.dim(0) <= kMaxExactFloat ? DType::f32 : DType::f64;
  Taps taps{cast(start.places, exact), start.weights};
  for (int axis = 0; axis < std::ssize(coordinates); ++axis) {
    const int64_t length = pixels.dim(1 + axis);
    require(length > 0, "cannot sample an empty image");
    const Taps next = taps_along(coordinates[axis], length, how);
    taps.places = flatten(unsqueeze(taps.places * static_cast<double>(length), {1}) + cast(next.places, exact), 2);
    taps.weights = flatten(unsqueeze(taps.weights, {1}) * next.weights, 2);
  }
  const Shape table{taps.places.dim(0) * runs, taps.places.dim(1) / runs};
  return {Blend{},
          {rows, cast(reshape(taps.places, table), DType::i64), cast(reshape(taps.weights, table), rows.dtype())}};
}

Value as_points(const Value& x, const Shape& points) { return reshape(broadcast(x, points), {1, points.elements()}); }

}  // namespace

Value grid_sample(const Value& x, const Value& grid, const Sampling& how) {
  const Shape lengths = spatial_shape(x);
  const int rank = lengths.rank();
  require(grid.rank() == x.rank() && grid.dim(0) == x.dim(0) && grid.dim(-1) == rank && is_float(grid.dtype()),
          "{} is not a grid for {}", grid, x);
  const Shape points = subrange(grid.shape(), 0, 1 + rank);
  std::vector<Value> coordinates;
  for (int axis = 0; axis < rank; ++axis) {
    const Value from_start = reshape(slice(grid, -1, rank - 1 - axis, 1), {1, points.elements()}) + 1;
    const auto length = static_cast<double>(lengths[axis]);
    coordinates.push_back(how.align_corners ? from_start * 0.5 * (length - 1) : (from_start * length - 1) * 0.5);
  }
  const Taps start{as_points(positions_along(0, points.rank(), points[0]), points), full({1, 1}, 1, grid.dtype())};
  const Value samples = sample(to_channels_last(as_float(x)), start, coordinates, how);
  return to_channels_first(reshape(cast(samples, x.dtype()), joined(points, {x.dim(1)})));
}

bool has_fixed_samples(const Value& x, const Value& boxes, const Value& images, const Regions& how) {
  constexpr int64_t kMostSamples = 4;
  constexpr int64_t kMostBins = 64;
  // Each takes 32 bytes of tables.
  constexpr int64_t kMostPoints = 1 << 21;
  return how.pooling == RegionPooling::mean_of_samples && how.samples >= 1 && how.samples <= kMostSamples &&
         std::min(how.rows, how.columns) >= 1 && std::max(how.rows, how.columns) <= kMostBins && x.rank() == 4 &&
         x.dtype() == DType::f32 && x.elements() > 0 && images.rank() == 1 && is_integer(images.dtype()) &&
         boxes.type() == TensorType{DType::f32, {images.dim(0), 4}} &&
         images.dim(0) <= kMostPoints / (how.rows * how.columns * how.samples * how.samples);
}

Value align_regions(const Value& x, const Value& boxes, const Value& images, const Regions& how) {
  const int64_t count = boxes.dim(0);
  const Shape points{how.samples, how.samples, count, how.rows, how.columns};
  const auto by_region = [&](const Value& vector) { return reshape(vector, {count, 1, 1}); };
  // The look-up fails for an image that the batch does not have.
  const Value given = cast(images, DType::i64);
  const Value checked = select(less(given, scalar_like(0, given)), scalar_like(x.dim(0), given), given);
  const Value image = by_region(gather(cast(iota(table_size(x.dim(0))), x.dtype()), checked, 0));

  Value factor = scalar_like(1.0 / static_cast<double>(how.samples * how.samples), x);
  std::vector<Value> coordinates;
  for (int axis = 0; axis < 2; ++axis) {
    const auto edge = [&](int64_t place) {
      return by_region(slice(boxes, 1, place - axis, 1)) * how.scale + how.offset;
    };
    const Value size =
        how.least_size > 0 ? maximum(edge(3) - edge(1), scalar_like(how.least_size, x)) : edge(3) - edge(1);
    const Value step = size / static_cast<double>(points[3 + axis]);
    const Value within = (counting(axis, 5, how.samples, x.dtype()) + 0.5) * step / static_cast<double>(how.samples);
    const Value place = edge(1) + counting(3 + axis, 5, points[3 + axis], x.dtype()) * step + within;
    const Value is_near = equal(clamp(place, -1, static_cast<double>(x.dim(2 + axis))), place);
    factor = factor * cast(is_near, x.dtype());
    coordinates.push_back(as_points(masked(is_near, place), points));
  }
  const Value pooled = sample(to_channels_last(x), {as_points(image, points), as_points(factor, points)}, coordinates,
                              {.outside = Outside::border}, how.samples * how.samples);
  return to_channels_first(reshape(pooled, {count, how.rows, how.columns, x.dim(1)}));
}

Value affine_grid(const Value& theta, const Shape& lengths, bool align_corners) {
  const int rank = lengths.rank();
  require(theta.shape() == Shape{theta.dim(0), rank, rank + 1}, "{} are not transforms of {} axes", theta, rank);
  std::vector<Value> columns;
  for (int axis = rank - 1; axis >= 0; --axis) {
    const auto length = static_cast<double>(lengths[axis]);
    const Value from_centre = counting(axis, rank + 1, lengths[axis], theta.dtype()) * 2 - (length - 1);
    const Value place =
        align_corners && length == 1 ? from_centre - 1 : from_centre / (length - (align_corners ? 1 : 0));
    columns.push_back(broadcast(place, joined(lengths, {1})));
  }
  columns.push_back(full(joined(lengths, {1}), 1, theta.dtype()));
  const Value grid = matmul(flatten(concat(columns, -1), -1), swap_axes(theta, 1, 2));
  return reshape(grid, joined(joined({theta.dim(0)}, lengths), {rank}));
}

Value deformable_convolution(const Value& x, const Value& weights, const Value& bias, Sliding sliding, int64_t groups,
                             const Deformation& deformation) {
  const Shape lengths = spatial_shape(x);
  const int rank = lengths.rank();
  const int64_t batch = x.dim(0);
  const int64_t parts = deformation.groups;
  require(parts >= 1 && x.dim(1) % parts == 0, "the channels of {} do not divide into {} groups", x, parts);
  sliding.sizes = spatial_shape(weights);
  const std::vector<Window> windows = windows_on(lengths, sliding);
  Shape positions;
  for (int axis = 0; axis < rank; ++axis) positions.push_back(windows[axis].positions(lengths[axis]));
  const int64_t taps = sliding.sizes.elements();

  // Points are in the order in which the convolution below reads them.
  const Shape points{batch, positions.elements(), taps, parts};
  const auto by_point = [&](const Value& given, int64_t entries) {
    require(given.shape() == joined({batch, Shape{parts, taps, entries}.elements()}, positions),
            "{} does not have {} numbers for each tap at {} positions", given, entries, positions);
    return transpose(reshape(given, {batch, parts, taps, entries, points[1]}), {3, 0, 4, 2, 1});
  };
  const Value offsets = by_point(deformation.offsets, rank);
  std::vector<Value> coordinates;
  for (int axis = 0; axis < rank; ++axis) {
    const Window& window = windows[axis];
    const auto along = [&](const Shape& shape, int64_t step) {
      return flat(broadcast(counting(axis, rank, shape[axis], x.dtype()) * static_cast<double>(step), shape));
    };
    const Value regular = unsqueeze(along(positions, window.stride), {1, 2}) +
                          unsqueeze(along(sliding.sizes, window.dilation), {1}) - static_cast<double>(window.before);
    coordinates.push_back(as_points(squeeze(slice(offsets, 0, axis, 1), {0}) + regular, points));
  }
  const Taps start{as_points(reshape(iota(table_size(batch) * table_size(parts)), {batch, 1, 1, parts}), points),
                   deformation.mask ? flatten(by_point(deformation.mask, 1), 1) : full({1, 1}, 1, x.dtype())};
  const Value images = reshape(x, joined({batch * parts, x.dim(1) / parts}, lengths));
  const Value samples = sample(to_channels_last(images), start, coordinates, {});

  const Value line = to_channels_first(reshape(samples, {batch, points[1] * taps, x.dim(1)}));
  const Value y =
      convolution(line, reshape(weights, {weights.dim(0), weights.dim(1), taps}), bias, {.strides = {taps}}, groups);
  return to_channels_first(reshape(to_channels_last(y), joined(joined({batch}, positions), {weights.dim(0)})));
}

}  // namespace tercel::compose
