#pragma once

// The tuned inner loops, as one table for each SIMD target. They know nothing of graphs, threads or caches; the layers
// do. None reads or writes an element outside what it is given. Unless it says otherwise, channels are adjacent.

#include <array>
#include <limits>
#include <span>
#include <string_view>

#include "devices/cpu/kernels/integers.h"

namespace tercel::cpu {

/// At least `floats`, in an odd number of cache lines, so that rows this far apart fall into different sets of the
/// cache.
constexpr int64_t staggered(int64_t floats) { return (ceil_div(floats, 16) | 1) * 16; }

/// What a kernel does to its sums while they are in registers: add another image, then clamp.
struct Finish {
  static constexpr float kInfinity = std::numeric_limits<float>::infinity();

  const Image* addend = nullptr;
  float low = -kInfinity;
  float high = kInfinity;
};

/// result = finish(start + left * panel).
struct Product {
  LeftRows left;
  std::span<const Segment> segments;
  int64_t pixels;

  /// The right matrix, row by row, each `Kernels::padded(width)` long.
  const float* panel;
  int64_t width;

  /// A bias has the stride 0. Null stands for zeros.
  const float* start = nullptr;
  int64_t start_stride = 0;
  const float* addend = nullptr;
  int64_t addend_stride = 0;
  float low = -Finish::kInfinity;
  float high = Finish::kInfinity;
  float* result;
  int64_t result_stride;

  /// Weights that are needed next, and are fetched from memory meanwhile.
  std::span<const float> upcoming;

  /// For a paired or a narrow product: the sizes that the rows had, what else `Balancing` found, and the size that each
  /// of the panel's columns had.
  const float* row_sizes = nullptr;
  const float* row_offsets = nullptr;
  const float* column_sizes = nullptr;
};

/// Prepares the left matrix of a paired product. Each chunk of a row, at most three vectors long, is cut into three
/// equal parts that become a vector each. The row is multiplied by `factors`, which lie likewise, and divided by its
/// size.
struct Balancing {
  LeftRows left;
  std::span<const Segment> chunks;
  int64_t pixels;
  const float* factors;

  /// All three have room for a whole vector's worth of pixels.
  float* rows;
  float* sizes;
  float* offsets;  ///< Each cancels the products of its row's pairs.
};

/// A way to multiply by panels.
struct ProductKernel {
  void (*multiply)(const Product& job);
  /// How many vectors wide a panel is at best, and at most.
  int best_panel_vectors;
  int max_panel_vectors;
};

/// A plain product whose panel has each two rows interleaved. Its segments are all even, or all have one odd length
/// above 1, and then their last rows follow all the others as they are. It makes one pass: its start is a bias.
struct FoldedKernel {
  void (*multiply)(const Product& job);
  /// Whether it is there for panels of this width, which are those that leave the plain kernel waiting or half empty.
  bool (*suits)(int64_t width) = [](int64_t /*width*/) { return false; };
};

/// Three products for two multiplications: see paired_conv.cpp. A segment's length counts steps, each of which takes
/// one element from each of three vectors on the left, and three rows of the panel. Before those the panel has its
/// offsets.
struct PairedKernels : ProductKernel {
  static constexpr int64_t kMaxChunks = 8;
  /// Of the balanced left matrix.
  static constexpr int64_t row_stride(int lanes) { return staggered(kMaxChunks * 3 * lanes); }

  /// The time for a product beside the plain kernel's. It is below 1 where additions have units of their own.
  double cost;

  void (*balance_left)(const Balancing& job);
  /// Multiplies each row after the first by its factor, and makes the first the offsets that cancel the pairs'
  /// products.
  void (*finish_panel)(float* panel, int64_t steps, int64_t width, const float* factors);
};

/// A product by several panels of the best width, which leaves out the zeros of the left matrix. Its segments are
/// chunks. If the weights are finite, it has the same bits as a plain product.
struct SkippingProduct : Product {
  /// From one panel to the next, and so too in `upcoming`, which is the first one's.
  int64_t panel_stride;
  const std::uint64_t* marks;
  float* sums;  ///< Room for the result.
};

struct SkippingKernels {
  /// The longest chunk. That many rows of the panels stay in the first-level cache.
  int64_t chunk;
  /// A product takes from the least to the most panels, or else half of the least and two rows at a time.
  int least_panels;
  int most_panels;
  /// The time for a product that is made, beside the plain kernel's: by one row at a time, and by two.
  double cost;
  double cost_of_two;
  /// For each chunk and each row or two, sets a bit for each element that is not zero. Returns how many elements the
  /// bits stand for.
  int64_t (*mark)(const LeftRows& left, std::span<const Segment> chunks, int64_t pixels, int64_t panels,
                  std::uint64_t* marks);
  void (*multiply)(const SkippingProduct& job);
};

/// Products of floats by way of 16-bit integers: see narrow_conv.cpp.
struct NarrowKernels {
  /// Whether layers may use them. They have about the accuracy of f16.
  bool are_allowed = false;

  void (*narrow_rows)(const Narrowing& job);
  /// The same for the columns of a panel whose elements are about 1 in size, once each row is multiplied by its factor.
  /// Each `run` rows start a new word. It multiplies `sizes` by what 1 stands for, or without them, only rounds.
  void (*narrow_columns)(const float* panel, int64_t rows, int64_t run, int64_t width, const float* factors,
                         std::int32_t* words, float* sizes);
  /// Ends a product whose `panel` is the sums, with a row for each pixel: scales them, adds the start, and finishes.
  void (*widen)(const Product& job);
};

/// A window sliding over each channel of an image.
struct Sliding {
  Image input;
  Extent input_extent;
  Window rows;
  Window columns;
  Image result;
  Box box;
};

/// Windows over planes, with a pixel in each lane. Pixel i of an output is its bias plus the sum over taps of the
/// tap's weight times `planes[its offset + i]`, clamped. It reads and writes whole vectors.
struct PlaneWindows {
  const float* planes;
  std::span<const std::int32_t> offsets;
  int64_t pixels;
  float* result;
  int64_t result_stride;
  float low;
  float high;
  // Pooling has none of these.
  int64_t outputs = 1;
  const float* weights = nullptr;
  int64_t weights_stride = 0;
  const float* bias = nullptr;
};

/// Consecutive tiles of Winograd's method, counted row by row from the corner of `box`. In the transformed domain, each
/// of a tile's places has a matrix with one row for each tile.
struct WinogradTiles {
  Image image;
  Box box;       ///< What the tiles cover. Of an input, it reaches into the padding.
  Extent valid;  ///< Of an input: its size, beyond which it is zero.
  int64_t tiles_across;
  Range tiles;
  float* matrices;
  int64_t place_stride;
  int64_t tile_stride;
  /// In a stack of images, `box` is within each, and the count of tiles goes on from one to the next.
  int64_t tiles_down = std::numeric_limits<std::int32_t>::max();
  int64_t image_rows = 0;
};

/// F(m, r): m x m results of a window of r x r, from (m + r - 1) x (m + r - 1) products.
struct WinogradKernels {
  int64_t places() const { return (tile + taps - 1) * (tile + taps - 1); }

  int tile;
  int taps;
  /// From [depth, r, r, width] to [places, depth, width].
  void (*transform_weights)(const float* packed, int64_t depth, int64_t width, float* transformed,
                            int64_t place_stride);
  /// For a 3x3 window, undoes that for one of the taps, to within the rounding of the largest. A tap that was zero is
  /// so again. `transformed` has a row for each place, and `extent` counts the depth as columns.
  void (*recover_weights)(const Image& transformed, int64_t tap, const Extent& extent, const Image& to);
  /// Writes whole vectors, so the tile stride is a multiple of the lanes.
  void (*transform_input)(const WinogradTiles& job);
  void (*transform_output)(const WinogradTiles& job, const float* bias, const Finish& finish);
};

/// F(m, 3) of codes, exactly: see integer_winograd_conv.cpp. The matrices have halves on the way in, and i32 after.
struct IntegerWinogradKernels {
  int tile;
  /// Along one axis, what each place's transformed weights are multiplied by to be whole.
  std::array<float, 6> weight_factors;
  /// How many bits of a sum survive.
  int bits;
  /// Takes 128 from each code, and reads `zero` in the padding. It writes whole vectors.
  void (*transform_input)(const WinogradTiles& job, int zero);
  /// Writes the tiles side by side, in whole vectors, and adds `start` to them or else what is there.
  void (*transform_output)(const WinogradTiles& job, const std::int32_t* start);
};

/// One element-wise operation on pixels x channels. Its kernel knows the types of the elements.
struct Mapping {
  struct Source {
    const void* data;
    int64_t pixel_stride;
    /// One element stands for all. Not every source may be one, nor the first of three.
    bool is_number;
  };

  std::array<Source, 3> sources;
  void* result;
  int64_t result_stride;
  int64_t pixels;
  int64_t channels;
};
using MapKernel = void (*)(const Mapping& job);

/// Many lines of elements, each to be reduced or normalised. Either a line's elements are adjacent or the lines are.
struct Lines {
  const float* input;
  int64_t input_stride;  ///< Between lines if `along`, else between a line's elements.
  float* result;
  int64_t result_stride;
  int64_t count;
  int64_t length;
  bool along;
};

/// result[pixel] = the sum over taps of weights[pixel, tap] * input[indices[pixel, tap]], or with one tap, a copy.
struct Interpolation {
  const float* input;
  int64_t input_stride;
  const std::int32_t* indices;
  const float* weights;
  int64_t taps;
  float* result;
  int64_t result_stride;
  int64_t pixels;
  int64_t channels;
};

/// Adds some keys to the attention of a few vectors of queries, one in each lane. The rows of all its own matrices are
/// that many vectors long.
struct Attending {
  int64_t vectors;
  const float* queries;  ///< A row for each of the keys' channels.
  /// These take any strides, and have a pixel for each key.
  Image keys;
  Image values;
  int64_t key_count;
  int64_t key_depth;
  int64_t value_depth;
  float* scores;   ///< Room for a row for each key.
  bool is_masked;  ///< Whether `scores` comes with a mask in it.
  /// The largest score so far, which starts as the lowest finite number. The totals of the weights, and a row of
  /// weighted sums for each of the values' channels, are relative to it and start as zeros.
  float* peaks;
  float* totals;
  float* sums;
};

/// result[point] = the sum over taps of weights[tap, point] * rows[places[tap, point]], but for taps with no weight.
struct PointSampling {
  const float* rows;
  int64_t row_stride;
  int64_t row_count;
  const float* places;
  int64_t places_stride;
  const float* weights;
  int64_t weights_stride;
  int64_t taps;
  float* result;
  int64_t result_stride;
  int64_t points;
  int64_t channels;
};

/// The most lanes that any target has.
inline constexpr int64_t kWidestVector = 16;

struct Kernels {
  std::string_view target;
  int lanes;
  /// The size of a core's second-level cache, which the layers cut their work to suit.
  int64_t cache_floats;

  /// Panels come in multiples of this many channels.
  int panel_grain() const { return lanes >= 8 ? lanes / 2 : lanes; }
  int64_t padded(int64_t width) const { return round_up(width, panel_grain()); }
  int64_t best_panel_width() const { return int64_t{plain.best_panel_vectors} * lanes; }

  ProductKernel plain;
  FoldedKernel folded;
  PairedKernels paired;
  SkippingKernels skipping;
  std::array<WinogradKernels, 6> winograd;
  std::array<IntegerWinogradKernels, 2> integer_winograd;  ///< For the first two tiles of `winograd`.
  IntegerKernels integers;
  NarrowKernels narrow;

  /// For each vector of channels, `packed` has the bias and then the taps. The box starts at a whole vector.
  void (*depthwise)(const Sliding& job, const float* packed, const Finish& finish);
  void (*pool)(const Sliding& job, ReduceKind kind);
  void (*max_pool_bytes)(const Sliding& job);
  void (*convolve_planes)(const PlaneWindows& job);
  void (*pool_planes)(const PlaneWindows& job, ReduceKind kind);

  /// Null if the operator has none for a first operand of this type. A comparison gives 1 or 0 as f32, which a
  /// selection takes as well as booleans.
  MapKernel (*find_map)(const Op& op, DType first);
  MapKernel multiply_add;
  MapKernel scale_sums;  ///< `multiply_add` with an i32 first source.
  MapKernel look_up;     ///< Its second source is the table.
  MapKernel clamp;

  void (*reduce)(const Lines& job, ReduceKind kind);
  void (*softmax)(const Lines& job);
  void (*normalize)(const Lines& job, float epsilon);
  void (*attend)(const Attending& job);
  void (*interpolate)(const Interpolation& job);
  void (*blend)(const PointSampling& job);

  /// For adjacent lines, where the first of the largest or smallest elements is. A NaN is larger than any number.
  void (*find_extremes)(const Lines& job, bool largest, std::int32_t* places);
  /// The place of the first that is a NaN, below `low` or above `high`, or else their count.
  int64_t (*find_outside)(std::span<const float> numbers, float low, float high);

  /// Divides each column of a panel by its size, which is about its root mean square.
  void (*balance_columns)(float* panel, int64_t rows, int64_t width, float* sizes);
  /// Adds the squares of each row's elements to its vector in `totals`.
  void (*add_squares)(const float* panel, int64_t rows, int64_t width, float* totals);

  /// A NaN counts as infinite.
  float (*largest_magnitude)(std::span<const float> numbers);
  /// How many are smaller than `limit` in size, but not zero.
  int64_t (*count_smaller)(std::span<const float> numbers, float limit);

  /// These take any strides. The first is for all elements of four bytes.
  using Copy = void (*)(const Image& from, const Image& to, const Extent& extent);
  Copy copy;
  Copy copy_bytes;
  Copy copy_of(DType dtype) const { return size_of(dtype) == 1 ? copy_bytes : copy; }
};

/// The targets that this processor runs, the best first. One that has dot products is there with and without them.
std::span<const Kernels> supported_kernels();

}  // namespace tercel::cpu
