#pragma once

// Rearranging a tensor's elements. Like all of compose/, this is what several formats need, said once in core
// operators; arguments may come straight from a file, and axes may be negative.

#include <span>
#include <vector>

#include "graph/build.h"

namespace tercel::compose {

/// `count`, once it is known that a table of so many entries is not absurd.
int64_t table_size(int64_t count);

/// The i64 values 0, 1, ... count - 1 along one axis of `rank`, the others having size 1.
Value positions_along(int64_t axis, int rank, int64_t count);

/// For each place in a matrix of this size, how far it lies above the main diagonal.
Value diagonal_numbers(int64_t rows, int64_t columns);

/// `axes` counted from the front. Throws if one is out of range or repeats.
Dims resolve_axes(Dims axes, int rank);

/// The axes from `first` to the last.
Dims axes_from(int64_t first, int rank);

/// All axes, the last first.
Dims reversed_axes(int rank);

/// How many elements the axes from `first` up to `last`, which is left out, hold together.
inline int64_t elements_between(const Value& x, int first, int last) {
  return subrange(x.shape(), first, last).elements();
}

/// In `pattern`, -1 stands for whatever is left, and 0 for `x`'s size on that axis if `zero_copies`.
Value reshape_by_pattern(const Value& x, const Shape& pattern, bool zero_copies);

/// A matrix whose rows are the axes before `axis`, which may equal the rank.
Value flatten(const Value& x, int64_t axis);
inline Value flat(const Value& x) { return reshape(x, {x.elements()}); }

Value squeeze(const Value& x, const Dims& axes);
/// Without any axis of size 1.
Value squeeze(const Value& x);
/// `axes` are places in the result.
Value unsqueeze(const Value& x, const Dims& axes);

/// `x` with axes of size 1 around it, so that it starts at `axis` when it is broadcast to `rank` axes.
Value aligned_at(const Value& x, int64_t axis, int rank);

/// `x` with the axis `from` taken out and put back at `to`.
Value move_axis(const Value& x, int64_t from, int64_t to);

/// Python's `x[start:end:step]` along one axis, except that a start before the first element always means the first.
struct SliceRange {
  int64_t axis = 0;
  int64_t start = 0;
  int64_t end = 0;
  int64_t step = 1;
};
Value slice_ranges(const Value& x, std::span<const SliceRange> ranges);

Value flip(const Value& x, int64_t axis);
std::vector<Value> split(const Value& x, int64_t axis, std::span<const int64_t> sizes);

/// Whole copies of `x`, one after another along each axis.
Value tile(const Value& x, const Dims& repeats);
/// Each element `count` times over along the axis.
Value repeat_each(const Value& x, int64_t axis, int64_t count);

enum class PadMode {
  constant,
  edge,
  reflect,    ///< Mirrors about the outermost element.
  symmetric,  ///< Mirrors about the border, so the outermost element repeats.
  wrap,
};

/// Negative amounts crop, which happens first. `fill` has one element, and is 0 if there is none.
Value pad_or_crop(const Value& x, const Dims& before, const Dims& after, PadMode mode = PadMode::constant,
                  const Value& fill = {});

/// `pad_or_crop` with a constant, along one axis.
Value pad_axis(const Value& x, int64_t axis, int64_t before, int64_t after, const Value& fill = {});

/// Which varies more slowly along the channels of the deep tensor: the place in a block, or the shallow one's channel.
enum class BlockOrder { blocks_first, channels_first };

/// On [batch, channels, ...].
Value depth_to_space(const Value& x, int64_t block, BlockOrder order);
Value space_to_depth(const Value& x, int64_t block, BlockOrder order);

}  // namespace tercel::compose
