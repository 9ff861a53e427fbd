#include "lowering/compose/windows.h"

#include <algorithm>
#include <functional>
#include <span>

#include "base/elements.h"
#include "lowering/compose/arithmetic.h"
#include "lowering/compose/layout.h"

namespace tercel::compose {
namespace {

using Windows = std::span<const Window>;

// The core operators' own limit, applied here before any arithmetic.
constexpr int64_t kMaxWindowNumber = int64_t{1} << 28;
// Each tap along a third spatial axis costs a 2-D convolution in the graph.
constexpr int64_t kMaxDepthTaps = 1024;

int64_t entry(const Dims& list, int axis, int rank, int64_t least, std::string_view what) {
  if (list.rank() == 0) return std::max<int64_t>(least, 0);
  require(list.rank() == rank, "{} {} do not suit {} spatial axes", what, list, rank);
  require(list[axis] >= least && list[axis] <= kMaxWindowNumber, "{} {} are out of range", what, list);
  return list[axis];
}

Window declared_window(const Sliding& sliding, int axis, int rank) {
  require(sliding.sizes.rank() > 0, "the window has no size");
  return {entry(sliding.sizes, axis, rank, 1, "window sizes"), entry(sliding.strides, axis, rank, 1, "strides"),
          entry(sliding.dilations, axis, rank, 1, "dilations"), entry(sliding.before, axis, rank, 0, "pads"),
          entry(sliding.after, axis, rank, 0, "pads")};
}

void share_padding(Window& window, int64_t total, AutoPad side) {
  window.before = side == AutoPad::same_upper ? total / 2 : total - total / 2;
  window.after = total - window.before;
}

/// The window with the padding that the file states or implies, and none yet for overhang.
Window padded_window(const Sliding& sliding, const Shape& lengths, int axis) {
  Window window = declared_window(sliding, axis, lengths.rank());
  if (sliding.auto_pad != AutoPad::none) {
    const int64_t reach = (ceil_div(lengths[axis], window.stride) - 1) * window.stride + window.extent();
    share_padding(window, std::max<int64_t>(reach - lengths[axis], 0), sliding.auto_pad);
  }
  return window;
}

Window with_overhang(Window window, int64_t length, Overhang overhang) {
  if (overhang == Overhang::drop) return window;
  const int64_t room = length + window.before + window.after - window.extent();
  int64_t last_start = round_up(room, window.stride);
  if (overhang == Overhang::keep_if_it_starts_inside && last_start >= length + window.before) {
    last_start -= window.stride;
  }
  if (last_start < 0) return window;
  const bool already_last = last_start <= room && room < last_start + window.stride;
  if (!already_last) window.after = std::max<int64_t>(window.after + last_start - room, 0);
  return window;
}

Sliding sized_by(Sliding sliding, const Value& weights, const Value& x) {
  require(weights.rank() == x.rank(), "weights {} do not have the rank of {}", weights, x);
  const Shape sizes = spatial_shape(weights);
  require(sliding.sizes.rank() == 0 || sliding.sizes == sizes, "weights {} do not fit a window of {}", weights,
          sliding.sizes);
  if (sizes.rank() > 2 && subrange(sizes, 0, sizes.rank() - 2).elements() > kMaxDepthTaps) {
    fail(ErrorCode::unsupported, "a window of {} is more than {} deep", sizes, kMaxDepthTaps);
  }
  sliding.sizes = sizes;
  return sliding;
}

// From here to the public functions, values are channels-last.

/// [batch, depth, ...] as [batch * depth, ...].
Value depth_in_batch(const Value& x) {
  return reshape(x, joined({elements_between(x, 0, 2)}, subrange(x.shape(), 2, x.rank())));
}

Value depth_out_of_batch(const Value& x, int64_t batch, int64_t depth) {
  return reshape(x, joined({batch, depth}, subrange(x.shape(), 1, x.rank())));
}

Value depth_tap(const Value& weights, int64_t tap) { return squeeze(slice(weights, 2, tap, 1), {2}); }

Value zeros_like(const Value& x) { return full(x.shape(), 0, x.dtype()); }

Value convolve(const Value& x, const Value& weights, const Value& bias, Windows windows, int64_t groups) {
  if (windows.size() == 2) return {Conv{windows[0], windows[1], groups}, {x, weights, bias}};
  if (windows.size() == 1) {
    return squeeze({Conv{{}, windows[0], groups}, {unsqueeze(x, {1}), unsqueeze(weights, {2}), bias}}, {1});
  }
  const Window& depth = windows[0];
  const int64_t positions = depth.positions(x.dim(1));
  if (depth.size > 1 &&
      std::ranges::all_of(windows.subspan(1), [](const Window& other) { return other == Window(); })) {
    const Value lines = reshape(x, {x.dim(0), x.dim(1), elements_between(x, 2, x.rank() - 1), x.dim(-1)});
    const Value y(Conv{depth, {}, groups},
                  {lines, reshape(weights, {weights.dim(0), weights.dim(1), depth.size, 1}), bias});
    return reshape(y, with_dim(with_dim(x.shape(), 1, positions), -1, weights.dim(0)));
  }
  const Value padded = pad_axis(x, 1, depth.before, depth.after);
  Value total;
  for (int64_t tap = 0; tap < depth.size; ++tap) {
    const Value planes = depth_in_batch(slice(padded, 1, tap * depth.dilation, positions, depth.stride));
    const Value term =
        convolve(planes, depth_tap(weights, tap), total ? zeros_like(bias) : bias, windows.subspan(1), groups);
    total = total ? total + term : term;
  }
  return depth_out_of_batch(total, x.dim(0), positions);
}

Value convolve_transposed(const Value& x, const Value& weights, const Value& bias, Windows windows, int64_t groups) {
  if (windows.size() == 2) return {ConvTranspose{windows[0], windows[1], groups}, {x, weights, bias}};
  if (windows.size() == 1) {
    return squeeze({ConvTranspose{{}, windows[0], groups}, {unsqueeze(x, {1}), unsqueeze(weights, {2}), bias}}, {1});
  }
  const Window& depth = windows[0];
  Value total = bias;
  for (int64_t tap = 0; tap < depth.size; ++tap) {
    const Value planes =
        convolve_transposed(depth_in_batch(x), depth_tap(weights, tap), zeros_like(bias), windows.subspan(1), groups);
    // Each plane is followed by the empty ones that the stride skips.
    const Value spaced = pad_axis(unsqueeze(planes, {1}), 1, 0, depth.stride - 1);
    const Value spread = depth_out_of_batch(depth_in_batch(spaced), x.dim(0), table_size(x.dim(1)) * depth.stride);
    const int64_t offset = tap * depth.dilation;
    total = total + pad_axis(spread, 1, offset - depth.before, depth.extent() - offset - depth.stride - depth.after);
  }
  return total;
}

Value pool(ReduceKind kind, const Value& x, Windows windows) {
  if (windows.size() == 2) return {Pool{kind, windows[0], windows[1]}, {x}};
  if (windows.size() == 1) return squeeze({Pool{kind, {}, windows[0]}, {unsqueeze(x, {1})}}, {1});
  const Value planes = depth_out_of_batch(pool(kind, depth_in_batch(x), windows.subspan(1)), x.dim(0), x.dim(1));
  const Shape as_image{x.dim(0), x.dim(1), elements_between(planes, 2, x.rank() - 1), x.dim(-1)};
  const Value pooled(Pool{kind, windows[0], {}}, {reshape(planes, as_image)});
  return reshape(pooled, with_dim(planes.shape(), 1, pooled.dim(1)));
}

/// For each position of the window, the reciprocal of how many of its taps lie in [low, high).
Tensor reciprocal_counts(const Window& window, int64_t positions, int64_t low, int64_t high) {
  Tensor table(DType::f64, {table_size(positions)});
  const std::span reciprocals = table.values<double>();
  for (int64_t position = 0; position < positions; ++position) {
    const int64_t start = position * window.stride - window.before;
    const auto taps_below = [&](int64_t limit) {
      return std::clamp<int64_t>(ceil_div(limit - start, window.dilation), 0, window.size);
    };
    reciprocals[position] = 1 / static_cast<double>(std::max<int64_t>(taps_below(high) - taps_below(low), 1));
  }
  return table;
}

/// An image's size with its padding, and where the windows' taps fall in that.
struct PatchTaps {
  Dims before;
  Dims after;
  Shape padded;
  Value places;  ///< Row-major, as [taps, positions].
};

PatchTaps taps_on(const Shape& lengths, const Sliding& sliding) {
  const std::vector<Window> windows = windows_on(lengths, sliding);
  const int rank = lengths.rank();
  PatchTaps taps;
  Value places = scalar(0, DType::i64);
  for (int axis = 0; axis < rank; ++axis) {
    const Window& window = windows[axis];
    taps.before.push_back(window.before);
    taps.after.push_back(window.after);
    taps.padded.push_back(window.before + lengths[axis] + window.after);
    places =
        places * static_cast<double>(taps.padded[axis]) +
        positions_along(axis, 2 * rank, window.size) * static_cast<double>(window.dilation) +
        positions_along(rank + axis, 2 * rank, window.positions(lengths[axis])) * static_cast<double>(window.stride);
  }
  taps.places = flatten(places, rank);
  return taps;
}

}  // namespace

Shape spatial_shape(const Value& x) {
  require(x.rank() >= 3, "expected a batch, channels and spatial axes, got {}", x);
  return subrange(x.shape(), 2, x.rank());
}

std::vector<Window> windows_on(const Shape& lengths, const Sliding& sliding) {
  std::vector<Window> windows(lengths.rank());
  for (int axis = 0; axis < lengths.rank(); ++axis) {
    windows[axis] = with_overhang(padded_window(sliding, lengths, axis), lengths[axis], sliding.overhang);
  }
  return windows;
}

Shape lengths_before(const Shape& positions, const Sliding& sliding) {
  Shape lengths;
  for (int axis = 0; axis < positions.rank(); ++axis) {
    const Window window = declared_window(sliding, axis, positions.rank());
    const int64_t count = entry(positions, axis, positions.rank(), 0, "spatial sizes");
    lengths.push_back((count - 1) * window.stride + window.extent() - window.before - window.after);
  }
  return lengths;
}

Value convolution(const Value& x, const Value& weights, const Value& bias, const Sliding& sliding, int64_t groups) {
  const std::vector<Window> windows = windows_on(spatial_shape(x), sized_by(sliding, weights, x));
  const Value offsets = bias ? bias : full({weights.dim(0)}, 0, x.dtype());
  return to_channels_first(convolve(to_channels_last(x), weights, offsets, windows, groups));
}

Value transposed_convolution(const Value& x, const Value& weights, const Value& bias, const Sliding& sliding,
                             int64_t groups, const Enlargement& enlargement) {
  const Sliding sized = sized_by(sliding, weights, x);
  const Shape lengths = spatial_shape(x);
  const int rank = lengths.rank();
  std::vector<Window> windows;
  for (int axis = 0; axis < rank; ++axis) {
    Window window = declared_window(sized, axis, rank);
    const int64_t length = entry(lengths, axis, rank, 1, "spatial sizes");
    const int64_t extra = entry(enlargement.extra, axis, rank, 0, "output paddings");
    const int64_t whole = (length - 1) * window.stride + window.extent() + extra;
    if (enlargement.lengths.rank() > 0 || sliding.auto_pad != AutoPad::none) {
      const int64_t wanted = enlargement.lengths.rank() > 0 ? entry(enlargement.lengths, axis, rank, 0, "output sizes")
                                                            : length * window.stride;
      // A result larger than the taps reach is extended at its end.
      share_padding(window, std::max<int64_t>(whole - wanted, 0), sliding.auto_pad);
      window.after = whole - wanted - window.before;
    }
    window.after -= extra;
    windows.push_back(window);
  }
  const Value offsets = bias ? bias : full({Shape{weights.dim(1), groups}.elements()}, 0, x.dtype());
  return to_channels_first(convolve_transposed(to_channels_last(x), weights, offsets, windows, groups));
}

Value max_pool(const Value& x, const Sliding& sliding) {
  return to_channels_first(pool(ReduceKind::max, to_channels_last(x), windows_on(spatial_shape(x), sliding)));
}

Value sum_pool(const Value& x, const Sliding& sliding) {
  return to_channels_first(pool(ReduceKind::sum, to_channels_last(x), windows_on(spatial_shape(x), sliding)));
}

Value average_pool(const Value& x, const Sliding& sliding, bool padding_counts) {
  const Shape lengths = spatial_shape(x);
  const std::vector<Window> windows = windows_on(lengths, sliding);
  Value sums = pool(ReduceKind::sum, to_channels_last(x), windows);
  double common = 1;
  for (int axis = 0; axis < lengths.rank(); ++axis) {
    const Window counted = padding_counts ? padded_window(sliding, lengths, axis) : Window();
    const Tensor table =
        reciprocal_counts(windows[axis], sums.dim(1 + axis), -counted.before, lengths[axis] + counted.after);
    const std::span reciprocals = table.values<const double>();
    if (std::ranges::adjacent_find(reciprocals, std::not_equal_to()) == reciprocals.end()) {
      common *= reciprocals[0];
    } else {
      sums = sums * aligned_at(literal(converted(table, x.dtype())), 1 + axis, x.rank());
    }
  }
  return to_channels_first(scaled(sums, common));
}

Value max_pool_places(const Value& x, const Sliding& sliding) {
  const Shape lengths = spatial_shape(x);
  const int64_t area = lengths.elements();
  const PatchTaps taps = taps_on(lengths, sliding);
  const Value outside = scalar(-1, DType::i64);
  const Value numbered = pad(reshape(iota(table_size(area)), lengths), taps.before, taps.after, outside);
  const Value places = gather(flat(numbered), taps.places, 0);

  const Value largest = max_pool(x, sliding);
  const Value patches = gather(reshape(x, {x.dim(0), x.dim(1), area}), places, 2);
  // A NaN is the largest of its window, and equals nothing.
  const Value is_largest = equal(patches, reshape(largest, with_dim(patches.shape(), 2, 1)));
  const Value is_other = logical_and(logical_not(is_largest), equal(patches, patches));
  const Value passed_over = logical_or(equal(places, outside), is_other);
  const Value candidates = select(passed_over, scalar(static_cast<double>(area), DType::i64), places);
  return reshape(reduce(ReduceKind::min, candidates, {2}), largest.shape());
}

Value fold_patches(const Value& patches, const Shape& lengths, const Sliding& sliding) {
  require(lengths.rank() > 0 && lengths.elements() > 0, "cannot fold patches into an image of {}", lengths);
  PatchTaps taps = taps_on(lengths, sliding);
  const int64_t tap_count = taps.places.dim(0);
  require(patches.rank() == 3 && patches.dim(1) % tap_count == 0 && patches.dim(2) == taps.places.dim(1),
          "{} are not patches of {} in an image of {}", patches, sliding.sizes, lengths);
  const Shape planes{patches.dim(0), patches.dim(1) / tap_count};
  const Value updates = reshape(patches, joined(planes, {taps.places.elements()}));
  const Value empty = full(joined(planes, {taps.padded.elements()}), 0, patches.dtype());
  const Value padded(Scatter{ScatterKind::add, 2}, {empty, broadcast(flat(taps.places), updates.shape()), updates});
  return slice(reshape(padded, joined(planes, taps.padded)), joined({0, 0}, taps.before), filled(2 + lengths.rank(), 1),
               joined(planes, lengths));
}

Value local_response_norm(const Value& x, int64_t size, double factor, double exponent, double bias) {
  require(size >= 1, "a window of {} channels is empty", size);
  const Value pixels = to_channels_last(x);
  const Value squares = reshape(pixels * pixels, {1, elements_between(pixels, 0, x.rank() - 1), x.dim(1), 1});
  const Window channels{.size = size, .before = (size - 1) / 2, .after = size / 2};
  const Value sums = reshape({Pool{ReduceKind::sum, {}, channels}, {squares}}, pixels.shape());
  return to_channels_first(pixels * power(sums * factor + bias, scalar_like(-exponent, x)));
}

}  // namespace tercel::compose
