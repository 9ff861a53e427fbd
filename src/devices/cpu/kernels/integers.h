#pragma once

// The kernels for integer arithmetic. Their sums are i32 and wrap, so one is exact whenever its true value fits.
//
// Processors multiply narrow integers a word at a time: the 4 bytes or 2 halves of one 32-bit lane by those of another,
// added into a third. So weights are packed in words, and so is the left side where it does not lie that way already.

#include <array>
#include <span>

#include "devices/cpu/image.h"
#include "devices/cpu/kernels/matrix.h"

namespace tercel::cpu {

/// sums = start * start_factor + left * panel, in whole vectors.
struct IntegerProduct {
  LeftRows left;
  /// Each is read to the end of its last word.
  std::span<const Segment> segments;
  int64_t pixels;

  /// A row of `width` words for each word of the segments.
  const std::int32_t* panel;
  int64_t width;
  /// One for each column. Null stands for zeros.
  const std::int32_t* start = nullptr;
  std::int32_t start_factor = 0;

  std::int32_t* sums;
  int64_t sums_stride;

  /// Weights that are needed next, and are fetched from memory meanwhile.
  std::span<const std::int32_t> upcoming;
};

/// Makes a word for each channel of each pixel from the codes in that place of several rows. It may write a vector of
/// bytes' worth of words too many.
struct Stacking {
  std::array<const std::uint8_t*, 4> rows;
  std::array<int64_t, 4> pixel_strides;
  int64_t pixels;
  int64_t channels;
  std::int32_t* words;
};

/// One or two rows of a depthwise convolution's sums, from stacked rows, in whole vectors.
struct DepthwiseProduct {
  const std::int32_t* words;
  int64_t pixel_stride;
  std::span<const int64_t> taps;  ///< Where a pixel's words lie.
  Extent extent;
  /// For each vector of channels, a vector for each tap and each row.
  const std::int32_t* weights;
  const std::int32_t* start;  ///< One for each channel.
  Image sums;
};

/// One way to multiply words.
struct DotKernels {
  /// How many elements make a word: u8 codes by i8 weights, or i16 by i16.
  int depth;
  /// What the processor takes from each code, if it multiplies only signed bytes.
  int left_offset;
  /// The time for a vector of words, in vector multiplications of f32.
  double cost;
  int panel_vectors;  ///< At most.

  void (*multiply)(const IntegerProduct& job);
  void (*stack)(const Stacking& job);
  void (*depthwise)(const DepthwiseProduct& job);
};

/// u8 codes = saturate(round(clamp(a * scale + offset)) + rest), for pixels x channels. NaN counts as lowest.
struct Requantizing {
  /// What else the formula has.
  enum class Extra {
    none,
    plus_codes,    ///< a * scale + b * other + offset, with b in u8.
    times_floats,  ///< (a * other + inner) * b + offset, with a in u8.
    // activation(a * other + inner) * scale + offset, with a in i32:
    silu,
    gelu,
    hard_swish,
  };

  static constexpr bool is_activation(Extra extra) {
    return extra == Extra::silu || extra == Extra::gelu || extra == Extra::hard_swish;
  }

  DType first;  ///< i32, f32 or u8.
  Extra extra;
  Image a;
  Image b;  ///< `a` again, if there is none.
  Image result;
  int64_t pixels;
  int64_t channels;

  /// These have an element for each channel, and then a vector to spare.
  const float* scale;
  const float* offset;
  const float* other;
  const float* inner;
  const float* low;  ///< Null if saturation is enough, which it is only within the range of i32.
  const float* high;
  const float* rest;  ///< Null for zeros. These are the bits of i32.
  /// Unless it is 0, pixels that follow one another may be taken as pixels of this many channels, for which the numbers
  /// are repeated.
  int64_t period;
};

/// Makes each row of a matrix of floats, times `factors`, a row of i16 whose Euclidean length is at most about 2^15. By
/// the Cauchy-Schwarz inequality, its product with a column of twice that length cannot overflow.
struct Narrowing {
  LeftRows left;
  /// A row's runs, which all have `run` elements. Each starts a new word, in the result and in the factors.
  std::span<const int64_t> offsets;
  int64_t run;
  int64_t pixels;
  const float* factors;  ///< None is above 1. After them come two vectors to spare.

  /// Each row needs a vector to spare, unless it has one run and goes where it came from.
  std::int16_t* rows;
  int64_t row_stride;
  /// What 1 stands for in each row, or NaN if the row has a NaN or an infinity. It is written in whole vectors.
  float* sizes;
};

struct IntegerKernels {
  /// Its functions are null if the processor has no exact way to multiply bytes.
  DotKernels bytes;
  /// In its place there may be a `multiply` for weights that keep to bounded_weights.h.
  DotKernels bounded_bytes;
  DotKernels halves;

  /// From bytes to the i16 `(byte ^ flip) - zero`.
  void (*center)(const Image& from, const Image& to, const Extent& extent, int flip, int zero);
  /// Adds up one row's pixels, of which there are fewer than 2^23.
  void (*sum_pixels)(const Image& codes, const Extent& extent, float* totals);
  void (*requantize)(const Requantizing& job);
};

}  // namespace tercel::cpu
