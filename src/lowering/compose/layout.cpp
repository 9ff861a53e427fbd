#include "lowering/compose/layout.h"

#include <algorithm>
#include <optional>

#include "base/memory_budget.h"
#include "graph/value_count.h"

namespace tercel::compose {
namespace {

// Tables have an entry for each place along an axis, or little more; this many take half a gigabyte.
constexpr int64_t kMaxTableSize = int64_t{1} << 26;

int64_t times(int64_t a, int64_t b) { return Shape{a, b}.elements(); }

/// The element of an axis of `length` that shows at `place`, which may be outside it.
int64_t source_of(int64_t place, int64_t length, PadMode mode) {
  const auto modulo = [&](int64_t period) { return ((place % period) + period) % period; };
  if (mode == PadMode::edge || length == 1) return std::clamp<int64_t>(place, 0, length - 1);
  if (mode == PadMode::wrap) return modulo(length);
  const int64_t repeated = mode == PadMode::symmetric ? 1 : 0;
  const int64_t period = 2 * (length - 1 + repeated);
  const int64_t phase = modulo(period);
  return phase < length ? phase : period - repeated - phase;
}

Value pad_from_inside(const Value& x, int axis, int64_t before, int64_t after, PadMode mode) {
  if (before == 0 && after == 0) return x;
  const int64_t length = x.dim(axis);
  require(length > 0, "cannot pad the empty axis {} of {} with its own elements", axis, x);
  const Tensor table(DType::i64, {table_size(table_size(before) + length + table_size(after))});
  const std::span sources = table.values<int64_t>();
  for (int64_t i = 0; i < std::ssize(sources); ++i) sources[i] = source_of(i - before, length, mode);
  return gather(x, literal(table), axis);
}

/// How a deep tensor's axes are split, and the order that interleaves each axis of the block with its spatial axis.
struct Blocks {
  Shape split;
  Dims order;
};

Blocks blocks_of(int64_t batch, int64_t channels, const Shape& coarse, int64_t block, BlockOrder order) {
  const int spatial = coarse.rank();
  const bool blocks_first = order == BlockOrder::blocks_first;
  const Dims within = filled(spatial, block);
  const Shape depth = blocks_first ? joined(within, {channels}) : joined({channels}, within);
  Blocks blocks{joined(joined({batch}, depth), coarse), {0, blocks_first ? 1 + spatial : 1}};
  for (int axis = 0; axis < spatial; ++axis) {
    blocks.order.push_back(2 + spatial + axis);
    blocks.order.push_back((blocks_first ? 1 : 2) + axis);
  }
  return blocks;
}

}  // namespace

int64_t table_size(int64_t count) {
  require(count >= 0, "a size of {} is negative", count);
  if (count > kMaxTableSize) fail(ErrorCode::unsupported, "a size of {} is past the limit of {}", count, kMaxTableSize);
  return count;
}

Value positions_along(int64_t axis, int rank, int64_t count) {
  return reshape(iota(table_size(count)), with_dim(filled(rank, 1), resolve_axis(axis, rank), count));
}

Value diagonal_numbers(int64_t rows, int64_t columns) {
  return positions_along(1, 2, columns) - positions_along(0, 2, rows);
}

Dims resolve_axes(Dims axes, int rank) {
  for (int i = 0; i < axes.rank(); ++i) {
    axes[i] = resolve_axis(axes[i], rank);
    require(!contains(subrange(axes, 0, i), axes[i]), "axis {} is named twice", axes[i]);
  }
  return axes;
}

Dims axes_from(int64_t first, int rank) {
  return first == rank ? Dims() : subrange(all_axes(rank), resolve_axis(first, rank), rank);
}

Dims reversed_axes(int rank) {
  Dims axes = all_axes(rank);
  std::ranges::reverse(axes);
  return axes;
}

Value reshape_by_pattern(const Value& x, const Shape& pattern, bool zero_copies) {
  Shape shape = pattern;
  std::optional<int> open;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == 0 && zero_copies) shape[axis] = x.dim(axis);
    if (shape[axis] >= 0) continue;
    require(shape[axis] == -1 && !open, "{} is not a shape", pattern);
    open = axis;
    shape[axis] = 1;
  }
  if (open) {
    const int64_t known = shape.elements();
    require(known > 0 && x.elements() % known == 0, "cannot reshape {} to {}", x, pattern);
    shape[*open] = x.elements() / known;
  }
  return reshape(x, shape);
}

Value flatten(const Value& x, int64_t axis) {
  const int at = axis == x.rank() ? x.rank() : resolve_axis(axis, x.rank());
  return reshape(x, {elements_between(x, 0, at), elements_between(x, at, x.rank())});
}

Value squeeze(const Value& x, const Dims& axes) {
  Dims dropped;
  for (const int64_t axis : axes) {
    require(x.dim(axis) == 1, "cannot squeeze axis {} of {}", axis, x);
    dropped.push_back(resolve_axis(axis, x.rank()));
  }
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!contains(dropped, axis)) shape.push_back(x.dim(axis));
  }
  return reshape(x, shape);
}

Value squeeze(const Value& x) {
  Shape shape = x.shape();
  return reshape(x, {shape.begin(), std::remove(shape.begin(), shape.end(), 1)});
}

Value unsqueeze(const Value& x, const Dims& axes) {
  const int rank = x.rank() + axes.rank();
  const Dims added = resolve_axes(axes, rank);
  Shape shape;
  for (int axis = 0, next = 0; axis < rank; ++axis) shape.push_back(contains(added, axis) ? 1 : x.dim(next++));
  return reshape(x, shape);
}

Value aligned_at(const Value& x, int64_t axis, int rank) {
  const int trailing = rank - resolve_axis(axis, rank) - x.rank();
  require(trailing >= 0, "{} does not fit in {} axes from axis {} on", x, rank, axis);
  return reshape(x, joined(x.shape(), filled(trailing, 1)));
}

Value move_axis(const Value& x, int64_t from, int64_t to) {
  Dims order = all_axes(x.rank());
  int64_t* source = order.begin() + resolve_axis(from, x.rank());
  int64_t* target = order.begin() + resolve_axis(to, x.rank());
  if (source < target) {
    std::rotate(source, source + 1, target + 1);
  } else {
    std::rotate(target, source, source + 1);
  }
  return transpose(x, order);
}

Value slice_ranges(const Value& x, std::span<const SliceRange> ranges) {
  Dims starts = filled(x.rank(), 0);
  Dims steps = filled(x.rank(), 1);
  Shape shape = x.shape();
  Dims seen;
  for (const SliceRange& range : ranges) {
    const int axis = resolve_axis(range.axis, x.rank());
    require(!contains(seen, axis), "axis {} is named twice", axis);
    require(range.step != 0, "the step along axis {} is 0", axis);
    seen.push_back(axis);
    const int64_t length = x.dim(axis);
    if (length == 0) continue;
    const auto place = [&](int64_t index, int64_t low, int64_t high) {
      return std::clamp(index < 0 ? index + length : index, low, high);
    };
    const bool forward = range.step > 0;
    const int64_t start = place(range.start, 0, forward ? length : length - 1);
    const int64_t last = forward ? place(range.end, 0, length) - 1 : place(range.end, -1, length - 1) + 1;
    starts[axis] = start;
    steps[axis] = range.step;
    shape[axis] = (forward ? last < start : last > start) ? 0 : (last - start) / range.step + 1;
  }
  return slice(x, starts, steps, shape);
}

Value flip(const Value& x, int64_t axis) {
  const int64_t length = x.dim(axis);
  return length == 0 ? x : slice(x, axis, length - 1, length, -1);
}

std::vector<Value> split(const Value& x, int64_t axis, std::span<const int64_t> sizes) {
  const int64_t length = x.dim(axis);
  require_room(std::ssize(sizes), kBytesOfValue);
  std::vector<Value> parts;
  int64_t start = 0;
  for (const int64_t size : sizes) {
    require(size >= 0 && size <= length - start, "a part of size {} does not fit along axis {} of {}", size, axis, x);
    parts.push_back(slice(x, axis, start, size));
    start += size;
  }
  require(start == length, "parts of total size {} do not cover axis {} of {}", start, axis, x);
  return parts;
}

Value tile(const Value& x, const Dims& repeats) {
  require(repeats.rank() == x.rank(), "repeats {} do not have an entry for each axis of {}", repeats, x);
  Shape spaced;
  Shape copies;
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (repeats[axis] != 1) {
      spaced.push_back(1);
      copies.push_back(repeats[axis]);
    }
    if (x.dim(axis) != 1) {
      spaced.push_back(x.dim(axis));
      copies.push_back(x.dim(axis));
    }
    shape.push_back(times(x.dim(axis), repeats[axis]));
  }
  return reshape(broadcast(reshape(x, spaced), copies), shape);
}

Value repeat_each(const Value& x, int64_t axis, int64_t count) {
  const int at = resolve_axis(axis, x.rank());
  const Value spaced = unsqueeze(x, {at + 1});
  return reshape(broadcast(spaced, with_dim(spaced.shape(), at + 1, count)),
                 with_dim(x.shape(), at, times(x.dim(at), count)));
}

Value pad_or_crop(const Value& x, const Dims& before, const Dims& after, PadMode mode, const Value& fill) {
  require(before.rank() == x.rank() && after.rank() == x.rank(), "padding of {} and {} does not fit {}", before, after,
          x);
  Dims starts = filled(x.rank(), 0);
  Shape kept = x.shape();
  Dims added_before = before;
  Dims added_after = after;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t length = x.dim(axis);
    // An amount that crops more than there is may still be made up for by the other side.
    const auto crop = [&](int64_t& amount, int64_t& opposite) {
      if (amount >= 0) return int64_t{0};
      const int64_t cropped = -std::max(amount, -kept[axis]);
      require(amount + cropped == 0 || (opposite > 0 && opposite + amount + cropped >= 0),
              "padding of {} and {} crops more than the {} elements of axis {}", before, after, length, axis);
      opposite += amount + cropped;
      amount = 0;
      kept[axis] -= cropped;
      return cropped;
    };
    starts[axis] = crop(added_before[axis], added_after[axis]);
    crop(added_after[axis], added_before[axis]);
  }
  Value y = slice(x, starts, filled(x.rank(), 1), kept);
  if (mode == PadMode::constant) return pad(y, added_before, added_after, fill ? reshape(fill, {}) : scalar_like(0, x));
  for (int axis = 0; axis < x.rank(); ++axis) y = pad_from_inside(y, axis, added_before[axis], added_after[axis], mode);
  return y;
}

Value pad_axis(const Value& x, int64_t axis, int64_t before, int64_t after, const Value& fill) {
  const int at = resolve_axis(axis, x.rank());
  const Dims none = filled(x.rank(), 0);
  return pad_or_crop(x, with_dim(none, at, before), with_dim(none, at, after), PadMode::constant, fill);
}

Value depth_to_space(const Value& x, int64_t block, BlockOrder order) {
  require(x.rank() >= 3 && block >= 1, "cannot spread {} over blocks of {}", x, block);
  const Shape coarse = subrange(x.shape(), 2, x.rank());
  const int64_t per_block = filled(coarse.rank(), block).elements();
  require(x.dim(1) % per_block == 0, "the channels of {} do not fill blocks of {}", x, block);
  Shape shape{x.dim(0), x.dim(1) / per_block};
  for (const int64_t length : coarse) shape.push_back(times(length, block));
  const Blocks blocks = blocks_of(shape[0], shape[1], coarse, block, order);
  return reshape(transpose(reshape(x, blocks.split), blocks.order), shape);
}

Value space_to_depth(const Value& x, int64_t block, BlockOrder order) {
  require(x.rank() >= 3 && block >= 1, "cannot cut {} into blocks of {}", x, block);
  Shape coarse = subrange(x.shape(), 2, x.rank());
  for (int64_t& length : coarse) {
    require(length % block == 0, "cannot cut {} into blocks of {}", x, block);
    length /= block;
  }
  const Blocks blocks = blocks_of(x.dim(0), x.dim(1), coarse, block, order);
  const Value deep = transpose(reshape(x, permuted(blocks.split, blocks.order)), inverted(blocks.order));
  return reshape(deep, joined({x.dim(0), elements_between(deep, 1, 2 + coarse.rank())}, coarse));
}

}  // namespace tercel::compose
