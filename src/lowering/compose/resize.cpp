#include "lowering/compose/resize.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/elements.h"
#include "lowering/compose/layout.h"

namespace tercel::compose {
namespace {

/// One axis's share of a `Resample`.
struct Table {
  Table(int64_t length, int64_t taps) : indices(DType::i32, {length, taps}), weights(DType::f32, {length, taps}) {}

  Tensor indices;
  Tensor weights;
};

template <class Real>
Real source_coordinate(int64_t index, int64_t source_length, const ResizedAxis& axis, Coordinates coordinates) {
  const auto i = static_cast<Real>(index);
  const auto scale = static_cast<Real>(axis.scale);
  const auto last = static_cast<Real>(source_length - 1);
  const auto length = static_cast<Real>(axis.length);
  const auto start = static_cast<Real>(axis.start);
  const auto end = static_cast<Real>(axis.end);
  constexpr Real kHalf = 0.5;
  const Real centred = (i + kHalf) / scale - kHalf;
  switch (coordinates) {
    case Coordinates::half_pixel: return centred;
    case Coordinates::half_pixel_symmetric: return (last + 1 - length / scale) * kHalf + centred;
    case Coordinates::pytorch_half_pixel: return length > 1 ? centred : 0;
    case Coordinates::tf_half_pixel: return (i + kHalf) / scale;
    case Coordinates::asymmetric: return i / scale;
    case Coordinates::align_corners: return length > 1 ? i * last / (length - 1) : 0;
    case Coordinates::crop: break;
  }
  return length > 1 ? start * last + i * (end - start) * last / (length - 1) : kHalf * (start + end) * last;
}

double round_coordinate(double coordinate, Rounding rounding, double scale) {
  switch (rounding) {
    case Rounding::half_down: return std::ceil(coordinate - 0.5);
    case Rounding::half_up: return std::floor(coordinate + 0.5);
    case Rounding::floor: return std::floor(coordinate);
    case Rounding::ceil: return std::ceil(coordinate);
    case Rounding::floor_unless_shrinking: break;
  }
  return scale < 1 ? std::ceil(coordinate) : std::floor(coordinate);
}

std::int32_t clamped_index(double place, int64_t length) {
  return convert<std::int32_t>(std::clamp(place, 0.0, static_cast<double>(length - 1)));
}

Table nearest_table(int64_t source_length, const ResizedAxis& axis, const Resizing& how) {
  Table table(axis.length, 1);
  const std::span indices = table.indices.values<std::int32_t>();
  for (int64_t i = 0; i < axis.length; ++i) {
    // Frameworks find the coordinate in f32, and models are trained on the way that this breaks ties.
    const auto coordinate = source_coordinate<float>(i, source_length, axis, how.coordinates);
    indices[i] = clamped_index(round_coordinate(coordinate, how.rounding, axis.scale), source_length);
  }
  std::ranges::fill(table.weights.values<float>(), 1.0F);
  return table;
}

/// A triangle, or Keys's cubic.
double filter_weight(double distance, const Resizing& how) {
  if (how.interpolation == Interpolation::linear) return std::max(1 - distance, 0.0);
  const double a = how.cubic_coefficient;
  if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return distance < 2 ? a * (distance - 1) * (distance - 2) * (distance - 2) : 0;
}

Table filter_table(int64_t source_length, const ResizedAxis& axis, const Resizing& how) {
  const double narrowing = how.antialias && axis.length > 0 ? std::min(axis.scale, 1.0) : 1;
  const double radius = (how.interpolation == Interpolation::linear ? 1 : 2) / narrowing;
  const int64_t taps = table_size(convert<int64_t>(std::ceil(2 * radius)));
  table_size(axis.length * taps);
  Table table(axis.length, taps);
  std::int32_t* index = table.indices.values<std::int32_t>().data();
  float* weight = table.weights.values<float>().data();
  const Tensor one_row(DType::f64, {taps});
  const std::span row = one_row.values<double>();
  for (int64_t i = 0; i < axis.length; ++i) {
    const auto centre = source_coordinate<double>(i, source_length, axis, how.coordinates);
    double place = std::floor(centre - radius);
    double total = 0;
    for (double& tap : row) {
      *index = clamped_index(++place, source_length);
      const bool excluded = how.exclude_outside && *index != place;
      tap = excluded ? 0 : filter_weight(std::abs(place - centre) * narrowing, how);
      total += tap;
      ++index;
    }
    for (const double tap : row) *weight++ = total == 0 ? 0 : static_cast<float>(tap / total);
  }
  return table;
}

bool changes(const Value& x, const ResizedAxis& axis, const Resizing& how) {
  const bool cropped = how.coordinates == Coordinates::crop && (axis.start != 0 || axis.end != 1);
  return axis.length != x.dim(axis.axis) || axis.scale != 1 || cropped;
}

/// `y` with `fill` wherever the region along this axis lies outside the input.
Value extrapolated(const Value& y, int64_t source_length, const ResizedAxis& axis, double fill) {
  Tensor inside(DType::boolean, {axis.length});
  const std::span flags = inside.values<bool>();
  for (int64_t i = 0; i < axis.length; ++i) {
    const auto coordinate = source_coordinate<float>(i, source_length, axis, Coordinates::crop);
    flags[i] = coordinate >= 0 && coordinate <= static_cast<float>(source_length - 1);
  }
  if (std::ranges::count(flags, false) == 0) return y;
  return select(aligned_at(literal(inside), axis.axis, y.rank()), y, scalar_like(fill, y));
}

}  // namespace

ResizedAxis resized_to(const Value& x, int64_t axis, int64_t length) {
  const int64_t source_length = x.dim(axis);
  return {axis, length, source_length == 0 ? 1 : static_cast<double>(length) / static_cast<double>(source_length)};
}

ResizedAxis resized_by(const Value& x, int64_t axis, double scale) {
  require(scale > 0 && std::isfinite(scale), "cannot resize by a factor of {}", scale);
  // Files hold scales in f32. The product must round as that does, or 0.7 times 10 would come to 6.
  return {axis, convert<int64_t>(static_cast<float>(scale * static_cast<double>(x.dim(axis)))), scale};
}

Value resize(const Value& x, std::span<const ResizedAxis> axes, const Resizing& how) {
  const bool nearest = how.interpolation == Interpolation::nearest;
  const bool whole_numbers = !nearest && !is_float(x.dtype());
  std::vector<ResizedAxis> changed;
  for (ResizedAxis axis : axes) {
    axis.axis = resolve_axis(axis.axis, x.rank());
    if (changes(x, axis, how)) changed.push_back(axis);
  }
  if (changed.empty()) return x;
  std::ranges::sort(changed, {}, &ResizedAxis::axis);

  Resample op;
  std::vector operands{whole_numbers ? cast(x, size_of(x.dtype()) > 2 ? DType::f64 : DType::f32) : x};
  for (const ResizedAxis& axis : changed) {
    const int64_t source_length = table_size(x.dim(axis.axis));
    require(table_size(axis.length) == 0 || source_length > 0, "cannot enlarge the empty axis {} of {}", axis.axis, x);
    const Table table = nearest ? nearest_table(source_length, axis, how) : filter_table(source_length, axis, how);
    op.axes.push_back(axis.axis);
    operands.push_back(literal(table.indices));
    operands.push_back(literal(table.weights));
  }
  Value y(op, std::move(operands));
  if (how.coordinates == Coordinates::crop) {
    for (const ResizedAxis& axis : changed) y = extrapolated(y, x.dim(axis.axis), axis, how.outside);
  }
  return whole_numbers ? cast(unary(UnaryKind::round, y), x.dtype()) : y;
}

}  // namespace tercel::compose
